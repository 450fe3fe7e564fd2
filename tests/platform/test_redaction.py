import pytest

from orthospark.core.redaction import without_credentials


@pytest.mark.parametrize("user", ["u", "first.last", "u@example.org", ""])
@pytest.mark.parametrize("password", ["pass", "pa/ss", "pa ss", "p@s s/x", "pa?s#s", "12:34", "1234"])
def test_any_password_is_removed(user, password):
    address = f"postgresql://{user}:{password}@localhost/db?token=1"
    shown = "postgresql://localhost/db"
    assert without_credentials(f"{address} or {address} failed") == f"{shown} or {shown} failed"


@pytest.mark.parametrize(
    "text",
    [
        "s3://bucket/run@2/a.fa",
        "file:///data/a:b@c",
        "http://localhost:5000/models/m@champion",
        "http://[::1]:5000 failed; ask admin@example.org",
        "https://example.org: refused; ask admin@example.org",
    ],
)
def test_an_address_without_credentials_stays(text):
    assert without_credentials(text) == text
