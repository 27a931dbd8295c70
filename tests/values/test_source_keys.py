"""Keys that are written into source, in the ways that people write them."""

import pytest

from loopscope.values.source_keys import source_holds_a_key, without_source_keys

KEY = "abcd1234efgh5678"


@pytest.mark.parametrize(
    "form",
    [
        'password = "%s"',
        "connect(user='me', password='%s')",
        'token   = "%s"',
        'api_key: str | None = "%s"',
        'secret = b"%s"',
        'secret = """%s"""',
        'Client(api_key=SecretStr("%s"))',
        'os.environ["SHOP_API_KEY"] = "%s"',
        'os.environ.setdefault("SHOP_API_KEY","%s")',
        'api_key = os.getenv("SHOP_API_KEY", "%s")',
        'key = os.getenv("SHOP_API_KEY") or "%s"',
        'headers = {"Authorization": "Bearer %s"}',
        'headers = [("X-Api-Key", "%s")]',
        'if given_token == "%s":',
        'get(url, auth=("admin", "%s"))',
        'get(url, auth=HTTPBasicAuth("admin", "%s"))',
        'get("https://shop.example/v1?page=2&api_key=%s")',
        'connect("host=db user=me password=%s")',
        'connect("postgresql://me:%s@db/shop")',
        'Client(\n    token=\n    "%s",\n)',
    ],
)
def test_a_key_is_hidden_and_the_code_around_it_is_kept(form):
    assert source_holds_a_key(form % KEY)
    assert without_source_keys(form % KEY) == form % "***"


@pytest.mark.parametrize(
    "source",
    [
        'password = "hunter2"',
        'password = "%k9Tq2...mZx7"',
        'password = "correcthorsebattery"',
        f'Client("sk_live_{KEY}")',
        f'Client("sk-{KEY}")',
        f'send("eyJhbGciOiJIUzI1NiJ9.{KEY * 20}.{KEY}")',
    ],
    ids=lambda source: source[:20],
)
def test_a_key_is_known_by_its_name_or_by_its_form(source):
    before, _, after = source.split('"')
    assert without_source_keys(source) == f'{before}"***"{after}'


def test_a_key_is_hidden_wherever_it_is_repeated_and_however_it_is_split():
    source = f'password = "{KEY}"\nlogin("me", "{KEY}")'
    assert without_source_keys(source) == source.replace(KEY, "***")
    assert without_source_keys(f"Logs in with {KEY}.", source) == "Logs in with ***."
    assert without_source_keys(f'Client("sk-{KEY}"\n  "mnop"+"9012")') == 'Client("***"\n  "***"+"***")'


@pytest.mark.parametrize(
    "source",
    [
        'api_key = os.environ["OPENAI_API_KEY"]',
        'api_key = os.getenv("S3_API_KEY")',
        'api_key="your-api-key"',
        'password = "postgres"',
        'api_key="sk-..."',
        'if not api_key:\n    model = "llama3.2"',
        '"""Basic responsibilities."""',
        'if token == "[DONE]":',
        'labels = {"password": "Contraseña"}',
        'FIELDS = ["token", "address1"]',
        '__all__ = ["InputTokenDetails", "InvalidToolCall"]',
        'api_key = "<key 1>"',
        'headers = {"Authorization": f"Bearer {token}"}',
        'token = vault.read("kv/app1/token")',
        'token_url = "https://login.example/oauth2/token"',
        'tokenizer = "cl100k_base"',
        'model = "gpt-4o-2024-08-06"',
        'state.get("token", "missing")',
        "connect(user=name1, password=secret1)",
        'print("*" * 80, "**********")',
    ],
)
def test_ordinary_code_is_left_alone(source):
    assert not source_holds_a_key(source)
    assert without_source_keys(source) == source
