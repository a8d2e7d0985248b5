"""The tables of the ledger that users query. `schemas.monitoring` says what their columns mean."""

SQL = """
CREATE TABLE IF NOT EXISTS batches (
    number INTEGER PRIMARY KEY, batch TEXT, status TEXT, records INTEGER, set_aside INTEGER, checks INTEGER,
    first_time TIMESTAMP, last_time TIMESTAMP, baseline TEXT, checked_at TIMESTAMP, run TEXT, unchecked TEXT);
CREATE TABLE IF NOT EXISTS checks (
    number INTEGER, batch TEXT, "check" TEXT, subject TEXT, rule_id TEXT, records INTEGER, rate REAL, expected REAL,
    lower REAL, upper REAL, p_value REAL, flagged BOOLEAN, alert_id TEXT, kept BOOLEAN, run TEXT,
    evidence REAL, threshold REAL);
CREATE INDEX IF NOT EXISTS checks_kept ON checks (kept, number);
CREATE TABLE IF NOT EXISTS alerts (
    alert_id TEXT, batch TEXT, "check" TEXT, subject TEXT, status TEXT, direction TEXT, adverse BOOLEAN, message TEXT,
    related INTEGER, number INTEGER, raised_at TIMESTAMP, run TEXT, since TEXT, since_number INTEGER,
    next_step TEXT);
CREATE INDEX IF NOT EXISTS alerts_id ON alerts (alert_id);
CREATE TABLE IF NOT EXISTS alert_records (
    alert_id TEXT, number INTEGER, batch TEXT, source_row INTEGER, record TEXT, place TEXT, run TEXT);
CREATE TABLE IF NOT EXISTS outside (
    number INTEGER, batch TEXT, source_row INTEGER, record TEXT, columns TEXT, kept BOOLEAN, run TEXT,
    "check" TEXT DEFAULT 'outside');
CREATE INDEX IF NOT EXISTS outside_kept ON outside (kept, number);
CREATE TABLE IF NOT EXISTS deliveries (
    delivery_id TEXT, channel TEXT, payload TEXT, attempts INTEGER, error TEXT, delivered_at TIMESTAMP, run TEXT,
    refused_at TIMESTAMP);
CREATE INDEX IF NOT EXISTS deliveries_pending ON deliveries (delivered_at);
CREATE VIEW IF NOT EXISTS open_alerts AS
    SELECT alerts.*, CAST(json_extract(each.value, '$.latest') AS TEXT) AS latest
    FROM alerts, state, json_each(state.value) each
    WHERE state.key = 'episodes' AND status = 'new' AND alert_id = json_extract(each.value, '$.id')
    ORDER BY alerts.rowid;
"""
