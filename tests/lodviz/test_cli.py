import tomllib

from lodviz import cli
from lodviz.inputs import limits


def test_the_app_is_private_by_default_and_states_one_upload_limit():
    config = tomllib.loads((cli.APP / ".streamlit/config.toml").read_text())
    assert config["server"]["address"] == "localhost"
    assert config["browser"]["gatherUsageStats"] is False
    assert config["server"]["maxUploadSize"] == limits.UPLOAD_MEGABYTES


def test_flags_go_to_streamlit_from_any_folder(monkeypatch, tmp_path):
    calls = []
    monkeypatch.setattr("lodviz.cli.serve", lambda *arguments: calls.append(arguments))
    monkeypatch.chdir(tmp_path)
    assert cli.main(["--server.port", "8600"]) == 0
    [(script, flags)] = calls
    assert (script.name, script.is_file(), flags) == ("app.py", True, ["--server.port", "8600"])


def test_a_mistyped_command_is_not_passed_to_streamlit(capsys):
    assert cli.main(["trian"]) == 2
    assert "no command 'trian'" in capsys.readouterr().err
