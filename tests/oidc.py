"""OpenID Connect providers on loopback: a real one, and a small one that signs in whoever `claims` describes."""

import json
import socket
import subprocess
import sys
import threading
import time
from base64 import urlsafe_b64encode
from contextlib import contextmanager
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey

# For subjects that start with "okta", email_verified is left out of the ID token and given only at /userinfo.
REAL = """
import logging, os
os.environ["AUTHLIB_INSECURE_TRANSPORT"] = "1"
from oidc_provider_mock import _app, app
from werkzeug.serving import make_server

# Its last release for Python 3.11 was written for an older Authlib, which had these in other places.
for name in ("redirect_uri", "data"):
    setattr(_app.OAuth2Request, name, property(lambda request, name=name: getattr(request.payload, name)))
config = lambda grant: grant.get_jwt_config(None)
_app.OpenIDCode.get_client_claims = lambda grant, client: {"iss": config(grant)["iss"], "aud": [client.id]}
_app.OpenIDCode.resolve_client_private_key = lambda grant, client: config(grant)["key"]
whole = _app.OpenIDCode.generate_user_info
_app.OpenIDCode.generate_user_info = lambda self, user, scope: {
    name: value for name, value in whole(self, user, scope).items()
    if name != "email_verified" or not user.sub.startswith("okta")
}
logging.disable()
server = make_server("127.0.0.1", 0, app(require_client_registration=True, require_nonce=True), threaded=True)
print(server.port, flush=True)
server.serve_forever()
"""


@contextmanager
def real_provider():
    """The address of an oidc-provider-mock server."""
    with subprocess.Popen([sys.executable, "-W", "ignore", "-c", REAL], stdout=subprocess.PIPE) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.kill()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


class Provider(BaseHTTPRequestHandler):
    def do_GET(self):
        address, server = urlsplit(self.path), self.server
        if address.path.endswith("/authorize"):
            asked = server.asked = dict(parse_qsl(address.query))
            self.reply(
                {}, 302, location=f"{asked['redirect_uri']}?{urlencode({'code': 'code', 'state': asked['state']})}"
            )
        elif address.path.endswith("/jwks"):
            self.reply({"keys": [server.key.as_dict(private=False)]})
        else:
            routes = {"authorization_endpoint": "authorize", "token_endpoint": "token", "jwks_uri": "jwks"}
            self.reply({"issuer": server.issuer} | {name: f"{server.issuer}/{path}" for name, path in routes.items()})

    def do_POST(self):
        server, form = self.server, dict(parse_qsl(self.rfile.read(int(self.headers["content-length"])).decode()))
        challenge = urlsafe_b64encode(sha256(form["code_verifier"].encode()).digest()).rstrip(b"=").decode()
        assert challenge == server.asked["code_challenge"]
        now, claims = int(time.time()), dict(server.claims)
        key = RSAKey.generate_key() if claims.pop("forged", False) else server.key
        standard = {"iss": server.issuer, "sub": "1", "aud": "solvi", "iat": now, "exp": now + 300}
        token = jwt.encode({"alg": "RS256", "kid": "1"}, standard | {"nonce": server.asked["nonce"]} | claims, key)
        self.reply({"access_token": "unused", "token_type": "Bearer", "id_token": token})

    def reply(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in (headers | {"content-type": "application/json"}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def provider(path=""):
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.issuer = f"http://127.0.0.1:{server.server_port}{path}"
        server.key = RSAKey.generate_key(parameters={"kid": "1"})
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
