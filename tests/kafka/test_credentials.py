import pytest

from stream_iforest.errors import UserError
from stream_iforest.kafka.credentials import password
from stream_iforest.kafka.registry.client import Registry
from stream_iforest.settings.input import RegistrySettings


def test_a_password_file_may_come_from_windows(tmp_path):
    (file := tmp_path / "password").write_bytes("\ufeff open sésame \r\n".encode())
    assert password("input.registry", RegistrySettings(password_file=str(file))) == " open sésame "


@pytest.mark.parametrize("content", [None, "secret".encode("utf-16")])
def test_a_bad_password_file_of_the_registry_is_named_by_its_key_alone(tmp_path, content):
    if content:
        (tmp_path / "hunter2").write_bytes(content)
    settings = RegistrySettings("http://127.0.0.1:1", "me", password_file=str(tmp_path / "hunter2"))
    with pytest.raises(UserError, match=r"^input\.registry\.password_file: ") as raised:
        Registry(settings)
    assert "hunter2" not in str(raised.value)
