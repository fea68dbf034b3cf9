-- Times are microseconds since 1970 and days are whole days since then, both in UTC.
-- One script serves both stores. PostgreSQL leaves out WITHOUT ROWID, sorts text by its bytes,
-- and also runs the comments that are addressed to it.

CREATE TABLE applications (
    request_id TEXT PRIMARY KEY,
    key_digest TEXT NOT NULL UNIQUE,
    status     TEXT NOT NULL
               CHECK (status IN ('pending', 'approved', 'denied', 'revoked', 'expired')),
    rpm        BIGINT NOT NULL,
    daily      BIGINT NOT NULL,
    tokens     BIGINT NOT NULL,
    routes     TEXT,    -- names joined by commas, or NULL for every route
    last_day   BIGINT,  -- NULL if the key does not expire
    created_at BIGINT NOT NULL
);
CREATE INDEX applications_by_status ON applications (status, last_day);

-- All that an applicant wrote. A table of its own, so that an erasure can rewrite the whole table.
CREATE TABLE applicants (
    request_id TEXT PRIMARY KEY,
    app_name   TEXT NOT NULL,
    contact    TEXT NOT NULL,
    purpose    TEXT NOT NULL
) WITHOUT ROWID;
-- The planner's samples would outlast an erasure.
-- PostgreSQL: ALTER TABLE applicants ALTER app_name SET STATISTICS 0,
-- PostgreSQL:     ALTER contact SET STATISTICS 0, ALTER purpose SET STATISTICS 0;

-- Secrets that were replaced. They can do nothing, whatever expires_at says. They are kept so that
-- their holders can be told, and so that no backup brings one back.
CREATE TABLE replaced_keys (
    key_digest TEXT PRIMARY KEY,
    request_id TEXT NOT NULL,
    expires_at BIGINT NOT NULL
) WITHOUT ROWID;

-- Hits are numbered per subject, so the first and last in a window give its exact count.
-- Under a subject that starts with held:, a row is a call in flight, and number its reserved tokens.
CREATE TABLE hits (
    subject    TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    number     BIGINT NOT NULL,
    PRIMARY KEY (subject, expires_at, number)
) WITHOUT ROWID;

-- Daily totals that are kept for good: of keys, anonymous callers and the service token.
CREATE TABLE usage (
    subject  TEXT NOT NULL,
    day      BIGINT NOT NULL,
    route    TEXT NOT NULL,
    requests BIGINT NOT NULL,
    tokens   BIGINT NOT NULL,
    PRIMARY KEY (subject, day, route)
) WITHOUT ROWID;
CREATE INDEX usage_by_day ON usage (day, subject, route);

-- Daily totals that matter for one day only: of peers, rotations and route budgets, and
-- corrections to usage that a wrong clock dated ahead.
CREATE TABLE tallies (
    subject  TEXT NOT NULL,
    day      BIGINT NOT NULL,
    route    TEXT NOT NULL,
    requests BIGINT NOT NULL,
    tokens   BIGINT NOT NULL,
    PRIMARY KEY (subject, day, route)
) WITHOUT ROWID;

-- Holds nothing that an applicant wrote, and outlives an application that a restore removes.
CREATE TABLE changes (
    request_id TEXT NOT NULL,
    number     BIGINT NOT NULL,
    made_at    BIGINT NOT NULL,
    action     TEXT NOT NULL,
    detail     TEXT NOT NULL,
    PRIMARY KEY (made_at, request_id, number)
) WITHOUT ROWID;
CREATE UNIQUE INDEX changes_by_application ON changes (request_id, number);

-- Every route name that has been served, so that a mistyped scope can be pointed out.
CREATE TABLE routes (name TEXT PRIMARY KEY);
