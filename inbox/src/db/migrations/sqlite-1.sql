-- Every `seq` comes from the one counter in sayso_meta. `doc` is the record as JSON; the columns
-- before it are for look-up, and those after it hold large values that are seldom needed.
CREATE TABLE sayso_meta (format INTEGER NOT NULL, sequence INTEGER NOT NULL);
INSERT INTO sayso_meta VALUES (1, 0);

CREATE TABLE sayso_conversations (
    seq INTEGER PRIMARY KEY,
    owner TEXT NOT NULL,
    place TEXT NOT NULL,
    used INTEGER NOT NULL,
    doc TEXT NOT NULL,
    state TEXT NOT NULL
);
CREATE INDEX sayso_conversations_owner ON sayso_conversations (owner, seq);
CREATE INDEX sayso_conversations_place ON sayso_conversations (place, used);

CREATE TABLE sayso_runs (
    seq INTEGER PRIMARY KEY,
    conversation INTEGER NOT NULL,
    agent TEXT NOT NULL,
    ready INTEGER NOT NULL,
    lease INTEGER,
    doc TEXT NOT NULL,
    message TEXT NOT NULL,
    checkpoint TEXT NOT NULL
);
CREATE INDEX sayso_runs_conversation ON sayso_runs (conversation, seq);
CREATE INDEX sayso_runs_ready ON sayso_runs (agent, seq) WHERE ready = 1;
CREATE INDEX sayso_runs_lease ON sayso_runs (lease) WHERE lease IS NOT NULL;

CREATE TABLE sayso_questions (
    seq INTEGER PRIMARY KEY,
    conversation INTEGER NOT NULL,
    run INTEGER NOT NULL,
    owner TEXT NOT NULL,
    agent TEXT NOT NULL,
    policy TEXT NOT NULL,
    pending INTEGER NOT NULL,
    due INTEGER,
    size INTEGER NOT NULL,
    doc TEXT NOT NULL,
    question TEXT NOT NULL
);
CREATE INDEX sayso_questions_conversation ON sayso_questions (conversation, seq);
CREATE INDEX sayso_questions_owner ON sayso_questions (owner, seq);
CREATE INDEX sayso_questions_pending ON sayso_questions (seq) WHERE pending = 1;
CREATE INDEX sayso_questions_owner_pending ON sayso_questions (owner, seq) WHERE pending = 1;
CREATE INDEX sayso_questions_due ON sayso_questions (due) WHERE due IS NOT NULL;

CREATE TABLE sayso_events (
    seq INTEGER PRIMARY KEY,
    conversation INTEGER NOT NULL,
    run INTEGER NOT NULL,
    owner TEXT NOT NULL,
    doc TEXT NOT NULL
);
CREATE INDEX sayso_events_conversation ON sayso_events (conversation, seq);

CREATE TABLE sayso_grants (
    seq INTEGER PRIMARY KEY,
    conversation INTEGER NOT NULL,
    owner TEXT NOT NULL,
    covers TEXT NOT NULL UNIQUE,
    doc TEXT NOT NULL
);
CREATE INDEX sayso_grants_conversation ON sayso_grants (conversation, seq);

CREATE TABLE sayso_commands (id TEXT PRIMARY KEY, content TEXT NOT NULL, result TEXT NOT NULL);

CREATE TABLE sayso_settings (id TEXT PRIMARY KEY, due INTEGER, value TEXT NOT NULL);
CREATE INDEX sayso_settings_due ON sayso_settings (due) WHERE due IS NOT NULL;

CREATE TABLE sayso_audit (
    seq INTEGER PRIMARY KEY,
    conversation INTEGER NOT NULL,
    question INTEGER NOT NULL,
    owner TEXT NOT NULL,
    doc TEXT NOT NULL
);
CREATE INDEX sayso_audit_conversation ON sayso_audit (conversation, seq);
CREATE TRIGGER sayso_audit_no_update BEFORE UPDATE ON sayso_audit
BEGIN SELECT RAISE(ABORT, 'the audit is append-only'); END;
CREATE TRIGGER sayso_audit_no_delete BEFORE DELETE ON sayso_audit
BEGIN SELECT RAISE(ABORT, 'the audit is append-only'); END;
