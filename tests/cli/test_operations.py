def test_a_store_is_exported_restored_elsewhere_and_purged(cli):
    cli("demo", "--path", "old")
    assert "--user or --all" in cli("export", "backup", "--path", "old", code=2).stderr
    assert "14 records" in cli("export", "backup", "--all", "--path", "old").stdout
    assert "14 records" in cli("restore", "backup", "--path", "new").stdout
    cli("purge", "--path", "new")
    assert "shellfish" in cli("retrieve", "allergic", "--user", "demo", "--path", "new").stdout
