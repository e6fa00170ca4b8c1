"""A small OpenID Connect provider on loopback. It signs in whoever `claims` describes, with PKCE."""

import json
import threading
import time
from base64 import urlsafe_b64encode
from contextlib import contextmanager
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey


class Provider(BaseHTTPRequestHandler):
    def do_GET(self):
        address, server = urlsplit(self.path), self.server
        if address.path == "/authorize":
            asked = server.asked = dict(parse_qsl(address.query))
            self.reply(
                {}, 302, location=f"{asked['redirect_uri']}?{urlencode({'code': 'code', 'state': asked['state']})}"
            )
        elif address.path == "/jwks":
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
def provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.issuer = f"http://127.0.0.1:{server.server_port}"
        server.key = RSAKey.generate_key(parameters={"kid": "1"})
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
