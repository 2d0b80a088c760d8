def test_a_store_is_exported_restored_elsewhere_and_purged(cli):
    cli("demo", "--path", "old")
    assert "--user or --all" in cli("export", "backup", "--path", "old", code=2).stderr
    assert "14 records" in cli("export", "backup", "--all", "--path", "old").stdout
    assert "14 records" in cli("restore", "backup", "--path", "new").stdout
    cli("purge", "--path", "new")
    assert "shellfish" in cli("retrieve", "allergic", "--user", "demo", "--path", "new").stdout


def test_a_typed_path_wins_over_the_url_variable(cli, monkeypatch):
    monkeypatch.setenv("MEMU_URL", "not a server")
    cli("remember", "Keeps bees", "--user", "ana", "--path", "kept")
    assert cli("owners", "--path", "kept").stdout == "ana\n"
    monkeypatch.setenv("MEMU_PATH", "kept")
    assert "url" in cli("owners", code=1).stderr
