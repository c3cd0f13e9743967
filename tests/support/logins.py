"""Sets up each cloud's sources of credentials, with a mock on loopback to hand them out."""

import datetime
import hashlib
import json
import re
import sys
from urllib.parse import parse_qsl

from servers import Reply, Server

LATER = "2099-01-01T00:00:00Z"


class Issuer(Server):
    """Hands out numbered secrets, of which only the latest is valid, until it is revoked."""

    def __init__(self):
        self.count, self.is_revoked, self.lifetime, self.routes = 0, False, 3600, {}
        super().__init__()

    def issue(self):
        self.count, self.is_revoked = self.count + 1, False
        return f"hunter{self.count}"

    def is_valid(self, secret):
        return secret == f"hunter{self.count}" and not self.is_revoked

    def answer(self, request):
        form = dict(parse_qsl(request.query) + parse_qsl(request.body.decode()))
        given = self.routes[request.method, request.path](request, form)
        return given if isinstance(given, Reply) else Reply(200, {}, json.dumps(given).encode())

    def keys(self):
        return {"AccessKeyId": self.issue(), "SecretAccessKey": "s3cret", "Expiration": LATER}

    def oauth(self, path, **expected):
        def grant(request, form):
            assert form.items() >= expected.items()
            return {"access_token": self.issue(), "expires_in": self.lifetime}

        self.routes["POST", path] = grant
        return self.url + path

    def program(self, file, answer):
        """An executable that prints what `answer` gives."""
        self.routes["GET", "/program"] = lambda request, form: answer()
        fetch = f"urllib.request.urlopen('{self.url}/program').read().decode()"
        file.write_text(f"#!{sys.executable}\nimport urllib.request\nprint({fetch})")
        file.chmod(0o700)


class Setting:
    def __init__(self, issuer, monkeypatch, home):
        self.issuer, self.monkeypatch, self.home, self.options = issuer, monkeypatch, home, {}
        self.set(HOME=home)

    def set(self, **variables):
        for name, value in variables.items():
            self.monkeypatch.setenv(name, str(value))

    def file(self, name, text):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text if isinstance(text, str) else json.dumps(text))
        return self.home / name

    def aws_config(self, text):
        self.set(AWS_CONFIG_FILE=self.file("config", text))

    def sts(self, action, check):
        def assume(request, form):
            assert (form["Action"], form["RoleArn"]) == (action, "arn:aws:iam::1:role/r")
            check(request, form)
            fields = self.issuer.keys() | {"SessionToken": "t"}
            inner = "".join(f"<{name}>{value}</{name}>" for name, value in fields.items())
            return Reply(
                200, {}, f"<R><Result><Credentials>{inner}</Credentials></Result></R>".encode()
            )

        self.issuer.routes["POST", "/"] = assume


# AWS


def aws_process(s):
    s.issuer.program(s.file("my login", ""), lambda: s.issuer.keys() | {"Version": 1})
    s.aws_config(f'[profile work]\ncredential_process = "{s.home}/my login" --json')
    s.set(AWS_DEFAULT_PROFILE="work")


def aws_role(s):
    def check(request, form):
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.credentials import Credentials

        names, signature = re.findall(r"=([^,]*)", request.headers["Authorization"])[1:]
        headers = {name: request.headers[name] for name in names.split(";")}
        theirs = AWSRequest("POST", s.issuer.url + "/", headers, request.body)
        theirs.context["timestamp"] = headers["x-amz-date"]
        auth = SigV4Auth(Credentials("base", "base-secret"), "sts", "us-east-1")
        text = auth.string_to_sign(theirs, auth.canonical_request(theirs))
        assert (auth.signature(text, theirs), form["ExternalId"]) == (signature, "e")

    s.sts("AssumeRole", check)
    s.aws_config(
        "[default]\nrole_arn = arn:aws:iam::1:role/r\nsource_profile = base\nexternal_id = e\n"
        f"services = own\n[services own]\nsts =\n  endpoint_url = {s.issuer.url}\n"
        "[profile base]\naws_access_key_id = base\naws_secret_access_key = base-secret"
    )


def aws_web_identity(s):
    def check(request, form):
        assert form["WebIdentityToken"] == "j.w+t"

    s.sts("AssumeRoleWithWebIdentity", check)
    s.set(AWS_WEB_IDENTITY_TOKEN_FILE=s.file("token", "j.w+t\n"), AWS_ENDPOINT_URL_STS=s.issuer.url)
    s.set(AWS_ROLE_ARN="arn:aws:iam::1:role/r")


def aws_sso(s):
    def refresh(request, form):
        assert json.loads(request.body)["refreshToken"] == "first"
        return {"accessToken": "fresh", "expiresIn": 3600, "refreshToken": "second"}

    def role(request, form):
        assert request.headers["x-amz-sso_bearer_token"] == "fresh"
        assert form == {"account_id": "1", "role_name": "r"}
        assert json.loads(cache.read_text())["refreshToken"] == "second"
        assert cache.stat().st_mode & 0o77 == 0
        keys = {"accessKeyId": s.issuer.issue(), "secretAccessKey": "s3cret", "sessionToken": "t"}
        return {"roleCredentials": keys | {"expiration": 4_000_000_000_000}}

    stale = {"accessToken": "old", "expiresAt": "2020-01-01T00:00:00UTC", "refreshToken": "first"}
    name = hashlib.sha1(b"lab").hexdigest()
    cache = s.file(f".aws/sso/cache/{name}.json", stale | {"clientId": "c", "clientSecret": "d"})
    s.issuer.routes |= {("POST", "/token"): refresh, ("GET", "/federation/credentials"): role}
    s.aws_config(
        "[default]\nsso_session = lab\nsso_account_id = 1\nsso_role_name = r\n"
        "[sso-session lab]\nsso_region = eu-west-1\nsso_start_url = https://lab.invalid/start"
    )
    s.set(AWS_ENDPOINT_URL_SSO=s.issuer.url, AWS_ENDPOINT_URL_SSO_OIDC=s.issuer.url)


def aws_container(s):
    def keys(request, form):
        assert request.headers["Authorization"] == "proof"
        return s.issuer.keys() | {"Token": "t"}

    s.issuer.routes["GET", "/keys"] = keys
    s.set(AWS_CONTAINER_CREDENTIALS_FULL_URI=f"{s.issuer.url}/keys")
    s.set(AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=s.file("proof", "proof"))


def aws_instance(s):
    def with_session(give):
        is_v2 = lambda request: request.headers["x-aws-ec2-metadata-token"] == "session"  # noqa: E731
        return lambda request, form: give() if is_v2(request) else Reply(401)

    roles = "/latest/meta-data/iam/security-credentials/"
    s.issuer.routes["PUT", "/latest/api/token"] = lambda *_: Reply(200, {}, b"session")
    s.issuer.routes["GET", roles] = with_session(lambda: Reply(200, {}, b"role\n"))
    s.issuer.routes["GET", roles + "role"] = with_session(lambda: s.issuer.keys() | {"Token": "t"})
    s.set(AWS_EC2_METADATA_SERVICE_ENDPOINT=s.issuer.url)
    s.set(AWS_EC2_METADATA_DISABLED="false")  # only now that it is the mock


# Google


def user_file(s):
    secrets = {"client_id": "c", "client_secret": "d", "refresh_token": "r"}
    url = s.issuer.oauth("/token", grant_type="refresh_token", **secrets)
    return {"type": "authorized_user", "token_uri": url} | secrets


def google_user(s):
    s.file("gcloud/application_default_credentials.json", user_file(s))
    s.set(CLOUDSDK_CONFIG=s.home / "gcloud")


def google_service_account(s):
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric import rsa
    from google.auth import jwt

    key, url = rsa.generate_private_key(65537, 2048), f"{s.issuer.url}/token"
    public = key.public_key().public_bytes(forms.Encoding.PEM, forms.PublicFormat.PKCS1)
    private = key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption())

    def grant(request, form):
        assert jwt.decode(form["assertion"], public, audience=url)["iss"] == "robot"
        return {"access_token": s.issuer.issue(), "expires_in": 3600}

    s.issuer.routes["POST", "/token"] = grant
    account = {"type": "service_account", "client_email": "robot", "token_uri": url}
    file = s.file("key.json", account | {"private_key": private.decode()})
    s.set(GOOGLE_APPLICATION_CREDENTIALS=file)


def google_workload(s):
    source = {"file": str(s.file("id.json", {"id": "jwt"}))}
    source["format"] = {"type": "json", "subject_token_field_name": "id"}
    account = {"type": "external_account", "audience": "pool", "subject_token_type": "jwt"}
    url = s.issuer.oauth("/sts", subject_token="jwt", audience="pool")
    s.options["token"] = account | {"token_url": url, "credential_source": source}


def google_impersonation(s):
    def impersonate(request, form):
        assert s.issuer.is_valid(request.headers["Authorization"].removeprefix("Bearer "))
        return {"accessToken": s.issuer.issue(), "expireTime": LATER}

    s.issuer.routes["POST", "/as"] = impersonate
    account = {"type": "impersonated_service_account", "source_credentials": user_file(s)}
    account["service_account_impersonation_url"] = f"{s.issuer.url}/as"
    s.options["token"] = s.file("as.json", account)


def google_instance(s):
    def token(request, form):
        assert request.headers["Metadata-Flavor"] == "Google"
        return {"access_token": s.issuer.issue(), "expires_in": 3600}

    root = "/computeMetadata/v1/"
    s.issuer.routes["GET", root] = lambda *_: Reply(200, {"Metadata-Flavor": "Google"})
    s.issuer.routes["GET", root + "instance/service-accounts/default/token"] = token
    s.set(GCE_METADATA_HOST=s.issuer.url.removeprefix("http://"))
    s.set(NO_GCE_CHECK="false")  # only now that it is the mock


def google_auth_object(s):
    from google.oauth2.credentials import Credentials

    def refresh(request, scopes):
        now = datetime.datetime.now(datetime.UTC).replace(tzinfo=None)
        return s.issuer.issue(), now + datetime.timedelta(hours=1)

    s.options["token"] = Credentials(None, refresh_handler=refresh)


# Azure


def azure_principal(s):
    s.issuer.oauth("/t/oauth2/v2.0/token", client_id="c", client_secret="d")
    s.set(AZURE_AUTHORITY_HOST=s.issuer.url, AZURE_TENANT_ID="t", AZURE_CLIENT_ID="c")
    s.set(AZURE_CLIENT_SECRET="d")


def azure_workload(s):
    s.issuer.oauth("/t/oauth2/v2.0/token", client_id="c", client_assertion="jwt")
    s.set(AZURE_AUTHORITY_HOST=s.issuer.url, AZURE_TENANT_ID="t", AZURE_CLIENT_ID="c")
    s.set(AZURE_FEDERATED_TOKEN_FILE=s.file("token", "jwt"))
    s.set(AZURE_TOKEN_CREDENTIALS="WorkloadIdentityCredential")


def azure_instance(s):
    def token(request, form):
        if request.headers["Metadata"] != "true":
            return Reply(400)
        assert form["resource"] == "https://storage.azure.com"
        return {"access_token": s.issuer.issue(), "expires_on": "4000000000"}

    s.issuer.routes["GET", "/metadata/identity/oauth2/token"] = token
    s.set(AZURE_POD_IDENTITY_AUTHORITY_HOST=s.issuer.url)
    s.set(AZURE_TOKEN_CREDENTIALS="ManagedIdentityCredential")  # only now that it is the mock


def azure_app_service(s):
    def token(request, form):
        assert request.headers["X-Identity-Header"] == "proof"
        return {"access_token": s.issuer.issue(), "expires_on": "4000000000"}

    s.issuer.routes["GET", "/msi"] = token
    s.set(IDENTITY_ENDPOINT=f"{s.issuer.url}/msi", IDENTITY_HEADER="proof")
    s.set(AZURE_POD_IDENTITY_AUTHORITY_HOST=s.issuer.url)
    s.set(AZURE_TOKEN_CREDENTIALS="ManagedIdentityCredential")


def azure_cli(s):
    s.issuer.program(
        s.file("az", ""), lambda: {"accessToken": s.issuer.issue(), "expires_on": 4 * 10**9}
    )
    s.set(PATH=s.home, AZURE_TOKEN_CREDENTIALS="dev")


def azure_identity_object(s):
    from azure.core.credentials import AccessToken

    class Credential:
        def get_token(self, scope):
            assert scope == "https://storage.azure.com/.default"
            return AccessToken(s.issuer.issue(), 4 * 10**9)

    s.options["credential"] = Credential()
