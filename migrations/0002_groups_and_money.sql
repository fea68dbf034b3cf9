-- Money is in billionths of the owner's currency. A period is 'day', 'month' or 'total'.
-- Where a table has a subject, a group's is group: and its name.

CREATE TABLE key_groups (
    name          TEXT PRIMARY KEY,
    -- The limits of each member, as in applications.
    rpm           BIGINT NOT NULL,
    daily         BIGINT NOT NULL,
    tokens        BIGINT NOT NULL,
    routes        TEXT,
    last_day      BIGINT,
    budget        BIGINT,
    period        TEXT NOT NULL,
    -- The limits of all members together. NULL is no limit.
    shared_tokens BIGINT,
    shared_budget BIGINT,
    shared_period TEXT NOT NULL,
    created_at    BIGINT NOT NULL
) WITHOUT ROWID;

ALTER TABLE applications ADD COLUMN budget BIGINT;
ALTER TABLE applications ADD COLUMN period TEXT NOT NULL DEFAULT 'month';
ALTER TABLE applications ADD COLUMN group_name TEXT;
-- The limits that the owner set for this key, joined by commas. A member's others are its group's.
ALTER TABLE applications ADD COLUMN own_limits TEXT NOT NULL DEFAULT '';
CREATE INDEX applications_by_group ON applications (group_name, status)
    WHERE group_name IS NOT NULL;

-- Format 1 did not record which limits were set, so they are those that differ from its defaults.
UPDATE applications SET own_limits = ltrim(
    CASE WHEN daily <> 500 THEN ',daily' ELSE '' END
    || CASE WHEN last_day IS NOT NULL THEN ',last_day' ELSE '' END
    || CASE WHEN routes IS NOT NULL THEN ',routes' ELSE '' END
    || CASE WHEN rpm <> 10 THEN ',rpm' ELSE '' END
    || CASE WHEN tokens <> 100000 THEN ',tokens' ELSE '' END, ',')
WHERE status <> 'pending';

-- Codes that approve an application into a group. Ended ones stay, so that no backup revives one.
CREATE TABLE invitations (
    code_digest TEXT PRIMARY KEY,
    group_name  TEXT NOT NULL,
    max_uses    BIGINT NOT NULL,
    uses        BIGINT NOT NULL,
    last_day    BIGINT,  -- NULL if the code does not expire
    created_at  BIGINT NOT NULL,
    ended_at    BIGINT
) WITHOUT ROWID;

-- For an hour, what lets a repeated application get the same key. The subject is a digest.
CREATE TABLE idempotency_keys (
    subject    TEXT PRIMARY KEY,
    salt       TEXT NOT NULL,
    expires_at BIGINT NOT NULL
) WITHOUT ROWID;

-- Daily totals that are kept for good: of keys, anonymous callers and the service token.
-- Input and output tokens add up to tokens, but for what format 1 counted. Cached tokens are part
-- of the input. A call that has not been settled counts with its reservation, as estimated.
DROP INDEX usage_by_day;
ALTER TABLE usage RENAME TO usage_of_format_1;
CREATE TABLE usage (
    subject          TEXT NOT NULL,
    day              BIGINT NOT NULL,
    route            TEXT NOT NULL,
    group_name       TEXT NOT NULL,  -- the key's at the time of the calls, or ''
    requests         BIGINT NOT NULL,
    tokens           BIGINT NOT NULL,
    input_tokens     BIGINT NOT NULL,
    output_tokens    BIGINT NOT NULL,
    cached_tokens    BIGINT NOT NULL,
    estimated_tokens BIGINT NOT NULL,
    cost             BIGINT NOT NULL,
    PRIMARY KEY (subject, day, route, group_name)
) WITHOUT ROWID;
INSERT INTO usage
    SELECT subject, day, route, '', requests, tokens, 0, 0, 0, 0, 0 FROM usage_of_format_1;
DROP TABLE usage_of_format_1;
CREATE INDEX usage_by_day ON usage (day, subject, route, group_name);

-- What a budget of money counts beside a key's usage: a group's daily cost, and what a reset gave
-- back to a group or a key. Kept for good.
CREATE TABLE spending (
    subject    TEXT NOT NULL,
    day        BIGINT NOT NULL,
    cost       BIGINT NOT NULL,
    given_back BIGINT NOT NULL,
    PRIMARY KEY (subject, day)
) WITHOUT ROWID;

-- What each call in flight has reserved of a subject's budgets. These were rows of hits.
CREATE TABLE holds (
    subject    TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    number     BIGINT NOT NULL,  -- random, to tell apart the calls of one instant
    tokens     BIGINT NOT NULL,
    cost       BIGINT NOT NULL,
    PRIMARY KEY (subject, expires_at, number)
) WITHOUT ROWID;
DELETE FROM hits WHERE subject LIKE 'held:%';

-- The marks that a group's shared budget has passed in a period, so that each is announced once.
CREATE TABLE budget_alerts (
    subject   TEXT NOT NULL,
    unit      TEXT NOT NULL,    -- 'money' or 'tokens'
    last_day  BIGINT NOT NULL,  -- of the period
    budget    BIGINT NOT NULL,
    percent   BIGINT NOT NULL,
    is_sent   BIGINT NOT NULL,
    PRIMARY KEY (subject, unit, last_day, budget, percent)
) WITHOUT ROWID;
