-- Format 1 on PostgreSQL, with the records of format-1.db. Never change this file.
CREATE TABLE sayso_meta (format BIGINT NOT NULL, sequence BIGINT NOT NULL);

CREATE TABLE sayso_conversations (
    seq BIGINT PRIMARY KEY,
    owner TEXT NOT NULL,
    place TEXT NOT NULL,
    used BIGINT NOT NULL,
    doc TEXT NOT NULL,
    state TEXT NOT NULL
);
CREATE INDEX sayso_conversations_owner ON sayso_conversations (owner, seq);
CREATE INDEX sayso_conversations_place ON sayso_conversations (place, used);

CREATE TABLE sayso_runs (
    seq BIGINT PRIMARY KEY,
    conversation BIGINT NOT NULL,
    agent TEXT NOT NULL,
    ready BIGINT NOT NULL,
    lease BIGINT,
    doc TEXT NOT NULL,
    message TEXT NOT NULL,
    checkpoint TEXT NOT NULL
);
CREATE INDEX sayso_runs_conversation ON sayso_runs (conversation, seq);
CREATE INDEX sayso_runs_ready ON sayso_runs (agent, seq) WHERE ready = 1;
CREATE INDEX sayso_runs_lease ON sayso_runs (lease) WHERE lease IS NOT NULL;

CREATE TABLE sayso_questions (
    seq BIGINT PRIMARY KEY,
    conversation BIGINT NOT NULL,
    run BIGINT NOT NULL,
    owner TEXT NOT NULL,
    agent TEXT NOT NULL,
    policy TEXT NOT NULL,
    pending BIGINT NOT NULL,
    due BIGINT,
    size BIGINT NOT NULL,
    doc TEXT NOT NULL,
    question TEXT NOT NULL
);
CREATE INDEX sayso_questions_conversation ON sayso_questions (conversation, seq);
CREATE INDEX sayso_questions_owner ON sayso_questions (owner, seq);
CREATE INDEX sayso_questions_pending ON sayso_questions (seq) WHERE pending = 1;
CREATE INDEX sayso_questions_owner_pending ON sayso_questions (owner, seq) WHERE pending = 1;
CREATE INDEX sayso_questions_due ON sayso_questions (due) WHERE due IS NOT NULL;

CREATE TABLE sayso_events (
    seq BIGINT PRIMARY KEY,
    conversation BIGINT NOT NULL,
    run BIGINT NOT NULL,
    owner TEXT NOT NULL,
    doc TEXT NOT NULL
);
CREATE INDEX sayso_events_conversation ON sayso_events (conversation, seq);

CREATE TABLE sayso_grants (
    seq BIGINT PRIMARY KEY,
    conversation BIGINT NOT NULL,
    owner TEXT NOT NULL,
    covers TEXT NOT NULL UNIQUE,
    doc TEXT NOT NULL
);
CREATE INDEX sayso_grants_conversation ON sayso_grants (conversation, seq);

CREATE TABLE sayso_commands (id TEXT PRIMARY KEY, content TEXT NOT NULL, result TEXT NOT NULL);

CREATE TABLE sayso_settings (id TEXT PRIMARY KEY, due BIGINT, value TEXT NOT NULL);
CREATE INDEX sayso_settings_due ON sayso_settings (due) WHERE due IS NOT NULL;

CREATE TABLE sayso_audit (
    seq BIGINT PRIMARY KEY,
    conversation BIGINT NOT NULL,
    question BIGINT NOT NULL,
    owner TEXT NOT NULL,
    doc TEXT NOT NULL
);
CREATE INDEX sayso_audit_conversation ON sayso_audit (conversation, seq);
CREATE FUNCTION sayso_audit_refuse() RETURNS trigger LANGUAGE plpgsql
AS 'BEGIN RAISE EXCEPTION ''the audit is append-only''; END';
CREATE TRIGGER sayso_audit_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON sayso_audit
FOR EACH STATEMENT EXECUTE FUNCTION sayso_audit_refuse();

INSERT INTO sayso_meta (format, sequence) VALUES
(1, 48);
INSERT INTO sayso_conversations (seq, owner, place, used, doc, state) VALUES
(1, 'ada', '9cba93f77dac8c480ef55793fc4446f3', 23, '{"conversation":{"id":"c1-00f912487fe592a6","owner":"ada","agent":"agent","folder":"/","metadata":null,"memory_limit":16384,"created_at":"2026-12-25T15:28:06.788Z","revision":1},"queue":[23],"used":23,"last_run":0,"binding":null}', 'null');
INSERT INTO sayso_runs (seq, conversation, agent, ready, lease, doc, message, checkpoint) VALUES
(2, 1, 'agent', 0, NULL, '{"run":{"id":"r2-f5f21bea1656f38f","conversation_id":"c1-00f912487fe592a6","agent":"agent","owner":"ada","state":"completed","cancelling":false,"thinking_level":null,"error":null,"created_at":"2026-12-25T15:28:06.963Z","ended_at":"2026-12-25T15:28:08.200Z"},"folder":"/","reserved":false,"ready":false,"lease":null,"fence":4,"live":false,"restarts":0,"open":[],"pending":[],"refused":[],"end":32}', '"make\nrm x"', '"asked"'),
(23, 1, 'agent', 0, NULL, '{"run":{"id":"r23-eadfdf063eb6ee95","conversation_id":"c1-00f912487fe592a6","agent":"agent","owner":"ada","state":"input_required","cancelling":false,"thinking_level":null,"error":null,"created_at":"2026-12-25T15:28:08.199Z","ended_at":null},"folder":"/","reserved":false,"ready":false,"lease":null,"fence":2,"live":false,"restarts":0,"open":[34,38,42],"pending":[38,42],"refused":[],"end":null}', '"a\nb\nc"', '"asked"');
INSERT INTO sayso_questions (seq, conversation, run, owner, agent, policy, pending, due, size, doc, question) VALUES
(5, 1, 2, 'ada', 'agent', 'c2bbeb7fd6bbf7606330f3e57852653f0184cd4546fe595b2e5f9daeecdcef0a', 0, NULL, 506, '{"id":"q5-86767ba5","conversation_id":"c1-00f912487fe592a6","run_id":"r2-f5f21bea1656f38f","agent":"agent","owner":"ada","folder":"/","request_id":"call-0","kind":"permission","digest":"de5593624e777af6b5491586fe698e37ff7f56e15afee405efa41ec85afedc91","fingerprint":"0ec86e97b252a854e9ae1c61e473cfdf8ddde06e431b9b0ae55929f0e4f99544","policy_version":"c2bbeb7fd6bbf7606330f3e57852653f0184cd4546fe595b2e5f9daeecdcef0a","carries_reason":true,"asked_at":"2026-12-25T15:28:07.329Z","expires_at":null,"decision":{"answer":{"kind":"selected","optionId":"allow"},"allows":true,"by":{"kind":"person","name":"ada"},"at":"2026-12-25T15:28:07.687Z","reason":null,"grant_id":"g14-a458d6dd"},"handed":true,"terminal":{"kind":"answered","answer":{"kind":"selected","optionId":"allow"}},"ended_at":"2026-12-25T15:28:08.200Z","revision":4}', '{"kind":"approval","request":{"requestKind":"approval","requestId":"call-0","prompt":"Allow this?","subject":{"kind":"command","itemId":"call-0","title":"make"},"options":[{"optionId":"allow","label":"Allow once","decision":"approved","consequence":{"kind":"scoped","persistence":"once","scope":{"kind":"exact_action"}}},{"optionId":"deny","label":"Deny","decision":"denied","consequence":{"kind":"scoped","persistence":"once","scope":{"kind":"exact_action"}}}]},"action":{"tool":"shell","command":"make"}}'),
(9, 1, 2, 'ada', 'agent', 'c2bbeb7fd6bbf7606330f3e57852653f0184cd4546fe595b2e5f9daeecdcef0a', 0, NULL, 506, '{"id":"q9-9591f958","conversation_id":"c1-00f912487fe592a6","run_id":"r2-f5f21bea1656f38f","agent":"agent","owner":"ada","folder":"/","request_id":"call-1","kind":"permission","digest":"27a1bd7008f8be783305875a94325ab3bfdd580c60845ba019620beea6016ec5","fingerprint":"d28c6c1ae0be8bda40e410f2d376810aad72d691aef13656674474dda9d6d755","policy_version":"c2bbeb7fd6bbf7606330f3e57852653f0184cd4546fe595b2e5f9daeecdcef0a","carries_reason":true,"asked_at":"2026-12-25T15:28:07.329Z","expires_at":null,"decision":{"answer":{"kind":"selected","optionId":"deny","reason":"No."},"allows":false,"by":{"kind":"person","name":"ada"},"at":"2026-12-25T15:28:07.886Z","reason":"No.","grant_id":null},"handed":true,"terminal":{"kind":"answered","answer":{"kind":"selected","optionId":"deny","reason":"No."}},"ended_at":"2026-12-25T15:28:08.200Z","revision":4}', '{"kind":"approval","request":{"requestKind":"approval","requestId":"call-1","prompt":"Allow this?","subject":{"kind":"command","itemId":"call-1","title":"rm x"},"options":[{"optionId":"allow","label":"Allow once","decision":"approved","consequence":{"kind":"scoped","persistence":"once","scope":{"kind":"exact_action"}}},{"optionId":"deny","label":"Deny","decision":"denied","consequence":{"kind":"scoped","persistence":"once","scope":{"kind":"exact_action"}}}]},"action":{"tool":"shell","command":"rm x"}}'),
(34, 1, 23, 'ada', 'agent', 'c2bbeb7fd6bbf7606330f3e57852653f0184cd4546fe595b2e5f9daeecdcef0a', 0, NULL, 500, '{"id":"q34-cb184967","conversation_id":"c1-00f912487fe592a6","run_id":"r23-eadfdf063eb6ee95","agent":"agent","owner":"ada","folder":"/","request_id":"call-0","kind":"permission","digest":"4f71e1a898191fd5e35b76c687e283442a70586f0ba5092288961c49717699f4","fingerprint":"600c83d8f081ab6a6dc393a4b0a17f9b43780253864561f530f5ab23794bb6ec","policy_version":"c2bbeb7fd6bbf7606330f3e57852653f0184cd4546fe595b2e5f9daeecdcef0a","carries_reason":true,"asked_at":"2026-12-25T15:28:08.544Z","expires_at":null,"decision":{"answer":{"kind":"selected","optionId":"allow"},"allows":true,"by":{"kind":"person","name":"ada"},"at":"2026-12-25T15:28:08.878Z","reason":null,"grant_id":null},"handed":false,"terminal":null,"ended_at":null,"revision":2}', '{"kind":"approval","request":{"requestKind":"approval","requestId":"call-0","prompt":"Allow this?","subject":{"kind":"command","itemId":"call-0","title":"a"},"options":[{"optionId":"allow","label":"Allow once","decision":"approved","consequence":{"kind":"scoped","persistence":"once","scope":{"kind":"exact_action"}}},{"optionId":"deny","label":"Deny","decision":"denied","consequence":{"kind":"scoped","persistence":"once","scope":{"kind":"exact_action"}}}]},"action":{"tool":"shell","command":"a"}}'),
(38, 1, 23, 'ada', 'agent', 'c2bbeb7fd6bbf7606330f3e57852653f0184cd4546fe595b2e5f9daeecdcef0a', 1, NULL, 500, '{"id":"q38-a2e945c1","conversation_id":"c1-00f912487fe592a6","run_id":"r23-eadfdf063eb6ee95","agent":"agent","owner":"ada","folder":"/","request_id":"call-1","kind":"permission","digest":"145fd50f65c19220ebb47692f8d6eee862abc55b4099f925fd122075ccb2688d","fingerprint":"fb3292aea0b72dd11d2813ed2442ccd717c7c1d1324f126cf68c3bbaa5e650fe","policy_version":"c2bbeb7fd6bbf7606330f3e57852653f0184cd4546fe595b2e5f9daeecdcef0a","carries_reason":true,"asked_at":"2026-12-25T15:28:08.544Z","expires_at":null,"decision":null,"handed":false,"terminal":null,"ended_at":null,"revision":1}', '{"kind":"approval","request":{"requestKind":"approval","requestId":"call-1","prompt":"Allow this?","subject":{"kind":"command","itemId":"call-1","title":"b"},"options":[{"optionId":"allow","label":"Allow once","decision":"approved","consequence":{"kind":"scoped","persistence":"once","scope":{"kind":"exact_action"}}},{"optionId":"deny","label":"Deny","decision":"denied","consequence":{"kind":"scoped","persistence":"once","scope":{"kind":"exact_action"}}}]},"action":{"tool":"shell","command":"b"}}'),
(42, 1, 23, 'ada', 'agent', 'c2bbeb7fd6bbf7606330f3e57852653f0184cd4546fe595b2e5f9daeecdcef0a', 1, NULL, 500, '{"id":"q42-83b38ec1","conversation_id":"c1-00f912487fe592a6","run_id":"r23-eadfdf063eb6ee95","agent":"agent","owner":"ada","folder":"/","request_id":"call-2","kind":"permission","digest":"9fdcc219746ad04e286f8eeb808627f9d83d55a312a978ceeaf615a35536e863","fingerprint":"eef1314921ad6a79b298a58a7b48ee34c4f64e869799fbfea631717aae3abec1","policy_version":"c2bbeb7fd6bbf7606330f3e57852653f0184cd4546fe595b2e5f9daeecdcef0a","carries_reason":true,"asked_at":"2026-12-25T15:28:08.544Z","expires_at":null,"decision":null,"handed":false,"terminal":null,"ended_at":null,"revision":1}', '{"kind":"approval","request":{"requestKind":"approval","requestId":"call-2","prompt":"Allow this?","subject":{"kind":"command","itemId":"call-2","title":"c"},"options":[{"optionId":"allow","label":"Allow once","decision":"approved","consequence":{"kind":"scoped","persistence":"once","scope":{"kind":"exact_action"}}},{"optionId":"deny","label":"Deny","decision":"denied","consequence":{"kind":"scoped","persistence":"once","scope":{"kind":"exact_action"}}}]},"action":{"tool":"shell","command":"c"}}');
INSERT INTO sayso_events (seq, conversation, run, owner, doc) VALUES
(3, 1, 2, 'ada', '{"sequence":3,"at":"2026-12-25T15:28:06.963Z","conversation_id":"c1-00f912487fe592a6","run_id":"r2-f5f21bea1656f38f","type":"state","state":"queued"}'),
(4, 1, 2, 'ada', '{"sequence":4,"at":"2026-12-25T15:28:06.964Z","conversation_id":"c1-00f912487fe592a6","run_id":"r2-f5f21bea1656f38f","type":"state","state":"running"}'),
(7, 1, 2, 'ada', '{"sequence":7,"at":"2026-12-25T15:28:07.329Z","conversation_id":"c1-00f912487fe592a6","run_id":"r2-f5f21bea1656f38f","type":"tool","id":"call-0","name":"shell","provider":"agent","title":"make","status":"pending","error":null}'),
(8, 1, 2, 'ada', '{"sequence":8,"at":"2026-12-25T15:28:07.329Z","conversation_id":"c1-00f912487fe592a6","run_id":"r2-f5f21bea1656f38f","type":"asked","question_id":"q5-86767ba5"}'),
(11, 1, 2, 'ada', '{"sequence":11,"at":"2026-12-25T15:28:07.329Z","conversation_id":"c1-00f912487fe592a6","run_id":"r2-f5f21bea1656f38f","type":"tool","id":"call-1","name":"shell","provider":"agent","title":"rm x","status":"pending","error":null}'),
(12, 1, 2, 'ada', '{"sequence":12,"at":"2026-12-25T15:28:07.329Z","conversation_id":"c1-00f912487fe592a6","run_id":"r2-f5f21bea1656f38f","type":"asked","question_id":"q9-9591f958"}'),
(13, 1, 2, 'ada', '{"sequence":13,"at":"2026-12-25T15:28:07.329Z","conversation_id":"c1-00f912487fe592a6","run_id":"r2-f5f21bea1656f38f","type":"state","state":"input_required"}'),
(16, 1, 2, 'ada', '{"sequence":16,"at":"2026-12-25T15:28:07.687Z","conversation_id":"c1-00f912487fe592a6","run_id":"r2-f5f21bea1656f38f","type":"decided","question_id":"q5-86767ba5"}'),
(18, 1, 2, 'ada', '{"sequence":18,"at":"2026-12-25T15:28:07.886Z","conversation_id":"c1-00f912487fe592a6","run_id":"r2-f5f21bea1656f38f","type":"decided","question_id":"q9-9591f958"}'),
(19, 1, 2, 'ada', '{"sequence":19,"at":"2026-12-25T15:28:07.886Z","conversation_id":"c1-00f912487fe592a6","run_id":"r2-f5f21bea1656f38f","type":"tool","id":"call-1","name":"shell","provider":"agent","title":"rm x","status":"denied","error":"No."}'),
(20, 1, 2, 'ada', '{"sequence":20,"at":"2026-12-25T15:28:07.886Z","conversation_id":"c1-00f912487fe592a6","run_id":"r2-f5f21bea1656f38f","type":"state","state":"queued"}'),
(21, 1, 2, 'ada', '{"sequence":21,"at":"2026-12-25T15:28:07.887Z","conversation_id":"c1-00f912487fe592a6","run_id":"r2-f5f21bea1656f38f","type":"tool","id":"call-0","name":"shell","provider":"agent","title":"make","status":"running","error":null}'),
(22, 1, 2, 'ada', '{"sequence":22,"at":"2026-12-25T15:28:07.887Z","conversation_id":"c1-00f912487fe592a6","run_id":"r2-f5f21bea1656f38f","type":"state","state":"running"}'),
(24, 1, 23, 'ada', '{"sequence":24,"at":"2026-12-25T15:28:08.199Z","conversation_id":"c1-00f912487fe592a6","run_id":"r23-eadfdf063eb6ee95","type":"state","state":"queued"}'),
(25, 1, 2, 'ada', '{"sequence":25,"at":"2026-12-25T15:28:08.200Z","conversation_id":"c1-00f912487fe592a6","run_id":"r2-f5f21bea1656f38f","type":"ended","question_id":"q5-86767ba5","terminal":"answered"}'),
(27, 1, 2, 'ada', '{"sequence":27,"at":"2026-12-25T15:28:08.200Z","conversation_id":"c1-00f912487fe592a6","run_id":"r2-f5f21bea1656f38f","type":"ended","question_id":"q9-9591f958","terminal":"answered"}'),
(29, 1, 2, 'ada', '{"sequence":29,"at":"2026-12-25T15:28:08.200Z","conversation_id":"c1-00f912487fe592a6","run_id":"r2-f5f21bea1656f38f","type":"text","text":"Ran."}'),
(30, 1, 2, 'ada', '{"sequence":30,"at":"2026-12-25T15:28:08.200Z","conversation_id":"c1-00f912487fe592a6","run_id":"r2-f5f21bea1656f38f","type":"tool","id":"call-0","name":"shell","provider":"agent","title":null,"status":"completed","error":null}'),
(31, 1, 2, 'ada', '{"sequence":31,"at":"2026-12-25T15:28:08.200Z","conversation_id":"c1-00f912487fe592a6","run_id":"r2-f5f21bea1656f38f","type":"text","text":"Denied: No."}'),
(32, 1, 2, 'ada', '{"sequence":32,"at":"2026-12-25T15:28:08.200Z","conversation_id":"c1-00f912487fe592a6","run_id":"r2-f5f21bea1656f38f","type":"state","state":"completed"}'),
(33, 1, 23, 'ada', '{"sequence":33,"at":"2026-12-25T15:28:08.201Z","conversation_id":"c1-00f912487fe592a6","run_id":"r23-eadfdf063eb6ee95","type":"state","state":"running"}'),
(36, 1, 23, 'ada', '{"sequence":36,"at":"2026-12-25T15:28:08.544Z","conversation_id":"c1-00f912487fe592a6","run_id":"r23-eadfdf063eb6ee95","type":"tool","id":"call-0","name":"shell","provider":"agent","title":"a","status":"pending","error":null}'),
(37, 1, 23, 'ada', '{"sequence":37,"at":"2026-12-25T15:28:08.544Z","conversation_id":"c1-00f912487fe592a6","run_id":"r23-eadfdf063eb6ee95","type":"asked","question_id":"q34-cb184967"}'),
(40, 1, 23, 'ada', '{"sequence":40,"at":"2026-12-25T15:28:08.544Z","conversation_id":"c1-00f912487fe592a6","run_id":"r23-eadfdf063eb6ee95","type":"tool","id":"call-1","name":"shell","provider":"agent","title":"b","status":"pending","error":null}'),
(41, 1, 23, 'ada', '{"sequence":41,"at":"2026-12-25T15:28:08.544Z","conversation_id":"c1-00f912487fe592a6","run_id":"r23-eadfdf063eb6ee95","type":"asked","question_id":"q38-a2e945c1"}'),
(44, 1, 23, 'ada', '{"sequence":44,"at":"2026-12-25T15:28:08.544Z","conversation_id":"c1-00f912487fe592a6","run_id":"r23-eadfdf063eb6ee95","type":"tool","id":"call-2","name":"shell","provider":"agent","title":"c","status":"pending","error":null}'),
(45, 1, 23, 'ada', '{"sequence":45,"at":"2026-12-25T15:28:08.544Z","conversation_id":"c1-00f912487fe592a6","run_id":"r23-eadfdf063eb6ee95","type":"asked","question_id":"q42-83b38ec1"}'),
(46, 1, 23, 'ada', '{"sequence":46,"at":"2026-12-25T15:28:08.544Z","conversation_id":"c1-00f912487fe592a6","run_id":"r23-eadfdf063eb6ee95","type":"state","state":"input_required"}'),
(48, 1, 23, 'ada', '{"sequence":48,"at":"2026-12-25T15:28:08.878Z","conversation_id":"c1-00f912487fe592a6","run_id":"r23-eadfdf063eb6ee95","type":"decided","question_id":"q34-cb184967"}');
INSERT INTO sayso_grants (seq, conversation, owner, covers, doc) VALUES
(14, 1, 'ada', '5fa0377bbfe058c437ab819f16a7f284a3ae5e507d8bb6ddf64781df3643044b', '{"id":"g14-a458d6dd","kind":"permission","question_id":"q5-86767ba5","conversation_id":"c1-00f912487fe592a6","title":"make","folder":"/","by":{"kind":"person","name":"ada"},"at":"2026-12-25T15:28:07.687Z"}');
INSERT INTO sayso_commands (id, content, result) VALUES
('45abdb3ef42344cbc6519077837e2d75ab91909c48d2e38181e9b750b9b4f1df', '47654c258425154eac09c0f40b464bf036ac5bdef8c53a2fa27e1867c6d01829', '{"id":"r23-eadfdf063eb6ee95","conversation_id":"c1-00f912487fe592a6","agent":"agent","owner":"ada","state":"queued","cancelling":false,"thinking_level":null,"error":null,"created_at":"2026-12-25T15:28:08.199Z","ended_at":null}');
INSERT INTO sayso_settings (id, due, value) VALUES
('245775097baeb578c19bca2f812bb8eeb4b8c730bb72ad3f15e3260d1058c0d4', NULL, '"value"');
INSERT INTO sayso_audit (seq, conversation, question, owner, doc) VALUES
(6, 1, 5, 'ada', '{"sequence":6,"at":"2026-12-25T15:28:07.329Z","event":"asked","by":{"kind":"agent"},"question_id":"q5-86767ba5","run_id":"r2-f5f21bea1656f38f","conversation_id":"c1-00f912487fe592a6","title":"make","digest":"de5593624e777af6b5491586fe698e37ff7f56e15afee405efa41ec85afedc91","policy_version":"c2bbeb7fd6bbf7606330f3e57852653f0184cd4546fe595b2e5f9daeecdcef0a","reason":null,"answer":null,"terminal":null,"grant_id":null}'),
(10, 1, 9, 'ada', '{"sequence":10,"at":"2026-12-25T15:28:07.329Z","event":"asked","by":{"kind":"agent"},"question_id":"q9-9591f958","run_id":"r2-f5f21bea1656f38f","conversation_id":"c1-00f912487fe592a6","title":"rm x","digest":"27a1bd7008f8be783305875a94325ab3bfdd580c60845ba019620beea6016ec5","policy_version":"c2bbeb7fd6bbf7606330f3e57852653f0184cd4546fe595b2e5f9daeecdcef0a","reason":null,"answer":null,"terminal":null,"grant_id":null}'),
(15, 1, 5, 'ada', '{"sequence":15,"at":"2026-12-25T15:28:07.687Z","event":"allowed","by":{"kind":"person","name":"ada"},"question_id":"q5-86767ba5","run_id":"r2-f5f21bea1656f38f","conversation_id":"c1-00f912487fe592a6","title":"make","digest":"de5593624e777af6b5491586fe698e37ff7f56e15afee405efa41ec85afedc91","policy_version":"c2bbeb7fd6bbf7606330f3e57852653f0184cd4546fe595b2e5f9daeecdcef0a","reason":null,"answer":{"kind":"selected","optionId":"allow"},"terminal":null,"grant_id":"g14-a458d6dd"}'),
(17, 1, 9, 'ada', '{"sequence":17,"at":"2026-12-25T15:28:07.886Z","event":"denied","by":{"kind":"person","name":"ada"},"question_id":"q9-9591f958","run_id":"r2-f5f21bea1656f38f","conversation_id":"c1-00f912487fe592a6","title":"rm x","digest":"27a1bd7008f8be783305875a94325ab3bfdd580c60845ba019620beea6016ec5","policy_version":"c2bbeb7fd6bbf7606330f3e57852653f0184cd4546fe595b2e5f9daeecdcef0a","reason":"No.","answer":{"kind":"selected","optionId":"deny","reason":"No."},"terminal":null,"grant_id":null}'),
(26, 1, 5, 'ada', '{"sequence":26,"at":"2026-12-25T15:28:08.200Z","event":"ended","by":{"kind":"agent"},"question_id":"q5-86767ba5","run_id":"r2-f5f21bea1656f38f","conversation_id":"c1-00f912487fe592a6","title":"make","digest":"de5593624e777af6b5491586fe698e37ff7f56e15afee405efa41ec85afedc91","policy_version":"c2bbeb7fd6bbf7606330f3e57852653f0184cd4546fe595b2e5f9daeecdcef0a","reason":null,"answer":null,"terminal":"answered","grant_id":null}'),
(28, 1, 9, 'ada', '{"sequence":28,"at":"2026-12-25T15:28:08.200Z","event":"ended","by":{"kind":"agent"},"question_id":"q9-9591f958","run_id":"r2-f5f21bea1656f38f","conversation_id":"c1-00f912487fe592a6","title":"rm x","digest":"27a1bd7008f8be783305875a94325ab3bfdd580c60845ba019620beea6016ec5","policy_version":"c2bbeb7fd6bbf7606330f3e57852653f0184cd4546fe595b2e5f9daeecdcef0a","reason":null,"answer":null,"terminal":"answered","grant_id":null}'),
(35, 1, 34, 'ada', '{"sequence":35,"at":"2026-12-25T15:28:08.544Z","event":"asked","by":{"kind":"agent"},"question_id":"q34-cb184967","run_id":"r23-eadfdf063eb6ee95","conversation_id":"c1-00f912487fe592a6","title":"a","digest":"4f71e1a898191fd5e35b76c687e283442a70586f0ba5092288961c49717699f4","policy_version":"c2bbeb7fd6bbf7606330f3e57852653f0184cd4546fe595b2e5f9daeecdcef0a","reason":null,"answer":null,"terminal":null,"grant_id":null}'),
(39, 1, 38, 'ada', '{"sequence":39,"at":"2026-12-25T15:28:08.544Z","event":"asked","by":{"kind":"agent"},"question_id":"q38-a2e945c1","run_id":"r23-eadfdf063eb6ee95","conversation_id":"c1-00f912487fe592a6","title":"b","digest":"145fd50f65c19220ebb47692f8d6eee862abc55b4099f925fd122075ccb2688d","policy_version":"c2bbeb7fd6bbf7606330f3e57852653f0184cd4546fe595b2e5f9daeecdcef0a","reason":null,"answer":null,"terminal":null,"grant_id":null}'),
(43, 1, 42, 'ada', '{"sequence":43,"at":"2026-12-25T15:28:08.544Z","event":"asked","by":{"kind":"agent"},"question_id":"q42-83b38ec1","run_id":"r23-eadfdf063eb6ee95","conversation_id":"c1-00f912487fe592a6","title":"c","digest":"9fdcc219746ad04e286f8eeb808627f9d83d55a312a978ceeaf615a35536e863","policy_version":"c2bbeb7fd6bbf7606330f3e57852653f0184cd4546fe595b2e5f9daeecdcef0a","reason":null,"answer":null,"terminal":null,"grant_id":null}'),
(47, 1, 34, 'ada', '{"sequence":47,"at":"2026-12-25T15:28:08.878Z","event":"allowed","by":{"kind":"person","name":"ada"},"question_id":"q34-cb184967","run_id":"r23-eadfdf063eb6ee95","conversation_id":"c1-00f912487fe592a6","title":"a","digest":"4f71e1a898191fd5e35b76c687e283442a70586f0ba5092288961c49717699f4","policy_version":"c2bbeb7fd6bbf7606330f3e57852653f0184cd4546fe595b2e5f9daeecdcef0a","reason":null,"answer":{"kind":"selected","optionId":"allow"},"terminal":null,"grant_id":null}');
