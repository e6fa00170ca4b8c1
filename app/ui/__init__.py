"""The Streamlit parts that pages share. This module has the basic ones; the others hold panels, forms and figures.

Users' text goes through `show` or `notice`, never into a Streamlit label, which is read as Markdown.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from secrets import token_hex
from typing import Any, TypeVar

import streamlit as st

import solvi_engine as sv
from solvi_engine.errors import Forbidden, InputError
from solvi_engine.public import Progress, Who
from solvi_workbench.presentation.markup import asset, link, render
from solvi_workbench.server.access import COOKIE, AccessPolicy
from solvi_workbench.server.jobs import Job, JobOrigin, Jobs, may_control
from solvi_workbench.showcase import demo
from solvi_workbench.ui import chosen_system
from solvi_workbench.ui.streamlit_internals import drop_fragments

T = TypeVar("T")
# By how a job's id starts: its title, and the scope that it takes to see it listed. Any other is listed to admins.
_JOBS = {
    "backends/": ("Comparing back ends", "admin"),
    "decide/": ("Deciding cases for “{system}”", "ask"),
    "knowledge/": ("Previewing an import", "knowledge"),
    "monitor/relearn": ("Relearning “{system}”", "read"),
    "monitor/story": ("Playing the demo's story", "read"),
    "policy/": ("Drafting rules for “{system}”", "admin"),
    "report/": ("Changing “{system}”", "read"),
    "change/": ("Working out a change to “{system}”", "admin"),
    "backlog/": ("Deciding the waiting cases of “{system}” again", "read"),
    "verify": ("Verifying the ledger", "read"),
    "kept ": ("Verifying against a checkpoint", "read"),
    "replay": ("Replaying the decisions", "read"),
    "export ": ("Exporting the ledger", "admin"),
    "backup ": ("Making a backup", "admin"),
}


@dataclass
class Site:
    workspace: sv.Workspace
    access: AccessPolicy
    jobs: Jobs


_site: Site


def open_site(workspace: sv.Workspace, access: AccessPolicy) -> None:
    global _site
    _site = Site(workspace, access, Jobs(workspace, _origin_of))


def site() -> Site:
    return _site


def show(macro: str, *arguments: Any, width: Any = "stretch", **options: Any) -> None:
    if (html := render(macro, *arguments, **options)).strip():
        st.html(html, width=width)


def literal(text: str) -> str:
    """Text for a widget's label, which Streamlit reads as Markdown: as code, it is shown as typed."""
    if re.fullmatch(r"[^\W_]+([_ ][^\W_]+)*( \([^\W_]+\))?\??", text):
        return text
    fence = "`" * (text.count("`") + 1)
    return f"{fence} {' '.join(text.split())} {fence}"


def cached(name: str, basis: object, work: Callable[[], T]) -> T:
    """The result of `work`, done again only when `basis` changes, or after an erasure."""
    basis = basis, site().workspace.latest_erasure()
    if st.session_state.get(f"cached {name}", (None,))[0] != basis:
        with st.spinner("Working"):
            st.session_state[f"cached {name}"] = basis, work()
    result: T = st.session_state[f"cached {name}"][1]
    return result


def heading(title: str, lead: str) -> None:
    show("parts.heading", title, lead)


def section(title: str, lead: str = "") -> None:
    show("parts.section", title, lead)


def note(text: str) -> None:
    """A line of small print."""
    show("parts.text", text)


def pointer(text: str, address: str, action: str, tone: str = "plain") -> None:
    """A notice with a link, labelled `action`, to the page where something can be done about it."""
    show("parts.pointer", text, address, action, tone)


def link_button(label: str, address: str, primary: bool = True, width: Any = "content") -> None:
    show("parts.button", address, label, primary, width=width)


def table(headings: Iterable[str], rows: Iterable[Any], if_empty: str) -> None:
    show("parts.table", headings, rows, if_empty)


def row() -> Any:
    """A container that sets fields and buttons side by side."""
    return st.container(horizontal=True, vertical_alignment="bottom")


def choice(label: str, names: Mapping[T, str], default: T | None = None, **options: Any) -> Any:
    """A select box that shows the values of `names` and returns the chosen key. Without a default it starts empty."""
    keys = list(names)
    return st.selectbox(label, keys, None if default is None else keys.index(default), names.__getitem__, **options)


def notice(text: str, tone: str = "plain") -> None:
    """`tone` is plain, good, warn or bad."""
    show("parts.notice", text, tone)


@contextmanager
def errors_as_notices() -> Iterator[None]:
    """Show a SolviError where it happens, and go on drawing the rest of the page."""
    try:
        yield
    except sv.SolviError as error:
        notice(str(error), "bad")


def flash(text: str, tone: str = "good") -> None:
    """A notice for the top of the page after it is drawn again."""
    st.session_state["flash"] = (text, tone)


def done(text: str) -> None:
    """Draw the page again, with what has just changed."""
    flash(text)
    st.rerun()


def script(*names: str, data: Any, key: str, event: str = "event") -> Any:
    """Mount these files of assets/, joined into one module, in the page. Returns what it has just sent as `event`."""
    module = "\n".join(asset(f"{name}.js") for name in names)
    listener: dict[str, Any] = {f"on_{event}_change": lambda: None}
    component = st.components.v2.component(f"solvi-{key}", js=module, isolate_styles=False)
    return component(data=data, key=key, **listener).get(event)


def go(page: str, **query: str) -> None:
    drop_fragments()
    st.switch_page(st.session_state["pages"][page], query_params=query)


def pick_system(workspace: sv.Workspace, also: Collection[str] = (), *, archived: bool = False) -> str:
    """The system that this page is about. It is part of the page's address, and carries over to the next page.

    Archived systems are not offered. With `archived`, the page may still be about one that was chosen before. `also`
    are queues that belong to no system; choosing one does not change what other pages are about.
    """
    names, addressed = list(dict.fromkeys([*workspace.systems(), *also])), st.query_params.get("system")
    queue = st.session_state.get("other queue")
    wanted = addressed or (queue if queue in names else chosen_system.name(workspace))
    if wanted and wanted not in names:
        wanted = workspace.versions.current_name(wanted)
    if wanted and wanted not in names and wanted in workspace.systems(archived=True):
        if not archived:  # The page stops, or a click that was meant for this system would reach another.
            show("parts.archived", wanted, names, st.session_state["page"])
            st.stop()
        names.append(wanted)
    if not names:
        how = (
            "One is built from a file of past decisions."
            if can("admin")
            else "An admin builds one from past decisions."
        )
        title = "Every system is archived" if workspace.systems(archived=True) else "There is no system yet"
        show("parts.empty", title, how, link("build"), "Build a system")
        st.stop()
    current = wanted if wanted in names else names[0]
    if addressed and wanted != current:
        notice(f"There is no system “{wanted}” here. This page shows “{current}”.", "warn")
    elif addressed and addressed != current:
        notice(f"“{addressed}” is now called “{current}”.")

    def chosen() -> None:
        st.query_params.from_dict({"system": st.session_state[f"pick {current}"]})

    chosen_system.choose(workspace, current)
    if also:
        st.session_state["other queue"] = current if current in also else None
    st.session_state[f"pick {current}"] = current
    st.selectbox("System", names, key=f"pick {current}", on_change=chosen, width=260)
    if st.query_params.get("system") != current:
        st.query_params["system"] = current
    return str(current)


def who() -> Who:
    """The visitor, with their role as it is right now."""
    if visitor := site().access.who(st.context.cookies.get(COOKIE)):
        return visitor
    raise Forbidden("You are signed out.")


def can(scope: str) -> bool:
    """Whether the visitor has this scope. It is enough to draw a control only if so: one that is not drawn cannot be
    used, and the middleware disconnects a tab when its user's role changes."""
    return scope in who().scopes


def person() -> str | None:
    """For the ledger: the person who is signed in, or without a login, the name that the visitor gave."""
    return who().name or st.session_state.get("person", "").strip() or None


def named_person() -> str:
    if name := person():
        return name
    raise InputError("Enter your name in the sidebar first: it is recorded with this step.")


def start_job(work: Callable[[Progress], Any], id: str | None = None, title: str | None = None) -> None:
    """The job's id goes into the page's address, so a refresh finds it again. Overview lists it under `title`."""
    st.query_params["job"] = id = id or token_hex(6)
    job = site().jobs.start(work, _of_this_page(id), title)
    job.finished.wait(0.3)
    st.rerun()


def addressed_job(id: str | None = None) -> Job | None:
    """The job that the page's address names, or this page's job with that `id`, in whatever state it is."""
    return site().jobs.get(_of_this_page(id or st.query_params.get("job", "")))


def page_job() -> Job | None:
    """The page's job once it has succeeded. While it runs, the page shows its progress and nothing else."""
    job = addressed_job()
    if job and not job.finished.is_set():
        _show_progress(job)
        st.stop()
    if job is None and "job" in st.query_params:
        del st.query_params["job"]
        words = "This server no longer has the work that was started here. If it was cut off, the Overview says so."
        pointer(words, "/", "Go to the Overview", "warn")
    return job and follow_job(job.id)


def _of_this_page(job_id: str) -> str:
    """Prefix the id with the page, so that an edited address cannot reach another page's job, such as an export."""
    return f"{st.session_state['page']}/{job_id}"


def _origin_of(job_id: str) -> JobOrigin:
    """Describe a job from the page that is starting it. Only the demo's is started by no page."""
    if job_id == demo.JOB:
        return JobOrigin("Preparing the rest of the demo")
    page = st.session_state["page"]
    other = f"Work started on the {st.session_state['pages'][page].title} page", "admin"
    title, scope = next((known for start, known in _JOBS.items() if job_id.startswith(start)), other)
    # The rest of an address may hold users' data, such as the words of a search.
    query = {
        name: st.query_params.get(name)
        for name in ("system", "name", "way", "version", "tab", "job", "change", "backlog")
    }
    return JobOrigin(title.format(system=query["system"]), scope, person(), link(page, **query))


def follow_job(job_id: str, work: Callable[[Progress], Any] | None = None, title: str | None = None) -> Job | None:
    """Start the work, if any. Shows the job's progress or its error, and returns it once it has succeeded."""
    jobs = site().jobs
    job = jobs.start(work, job_id, title) if work else jobs.get(job_id)
    if job is None:
        return None
    if not job.finished.wait(0.2 if work else 0):
        _show_progress(job)
    elif job.error:
        notice(job.error, "bad" if job.state == "failed" else "warn")
        if job.state == "failed" and job.origin.person == person():  # Its author has now seen why.
            jobs.dismiss(job.token)
    else:
        if job.stopped_by is not None:  # It stays listed as well, in case the page moves on at once.
            notice("It finished before it could be stopped.", "warn")
        elif may_control(who(), job.listed()):
            jobs.dismiss(job.token)
        return job
    return None


@st.fragment(run_every=0.4)
def _show_progress(job: Job) -> None:
    if job.finished.is_set():
        st.rerun()
    stopping = job.stopped_by is not None
    with errors_as_notices(), st.container(horizontal=True, wrap=False):
        show("parts.progress", "Stopping" if stopping else job.doing, job.done)
        if may_control(who(), job.listed()):
            asked = (job.token, person())
            st.button("Stop", f"stop {job.token}", on_click=site().jobs.ask_to_stop, args=asked, disabled=stopping)
