"""Sending alerts."""


def test_a_failed_delivery_is_kept_and_its_address_is_not(plant, webhook, caplog):
    plant.configure(webhook=webhook.url, policies={"deliver": {"retries": 1, "retry_delay": 0}})
    webhook.statuses += [500, 503]
    table = plant.batch()
    (alert,) = plant.check(table.assign(tool=table["tool"].where(table.index > 0, "<!channel>"))).table("alerts")[
        "alert_id"
    ]
    assert plant.history("SELECT attempts, error FROM deliveries").to_numpy().tolist() == [[2, "HTTP 503"]]
    plant.check()
    plant.check()
    assert webhook.received == [webhook.received[0]] * 3
    assert webhook.received[0]["alerts"][0]["alert_id"] == alert
    assert "<!channel>" not in webhook.received[0]["text"]
    stored = b"".join(path.read_bytes() for path in (plant.project.folder / ".rulemill").rglob("*") if path.is_file())
    assert b"s3cret" not in stored + caplog.text.encode()
