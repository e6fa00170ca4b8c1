from audit.conftest import tamper  # noqa: F401
