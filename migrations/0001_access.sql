create table organizations (
    id bigint generated always as identity primary key,
    name text not null unique,
    timezone text not null,
    -- A back office, which gets every organization's events.
    sees_all_events boolean not null,
    -- Declared in pipelines.yaml, and so read-only everywhere else.
    declared boolean not null,
    -- Its keys, schedules and incoming webhooks are stopped.
    suspended_at timestamptz,
    created_at timestamptz not null default now()
);
create index on organizations (id) where sees_all_events;

-- Each version of a project's declarations that was stored, so that an older copy cannot undo a newer one.
create table declarations (
    digest bytea primary key,
    -- The host and folder that it was read from.
    place text not null,
    edited_at timestamptz not null,
    applied_at timestamptz not null default clock_timestamp()
);

-- The keys that encrypt stored secrets, each itself encrypted with HABILITALO_SECRET_KEY. The newest is used to write.
create table data_keys (generation integer primary key, sealed bytea not null);

create table api_keys (
    id uuid primary key,
    -- Keys are long and random, so a plain hash cannot be searched.
    sha256 bytea not null unique,
    -- Enough of the key to recognize it.
    hint text not null,
    username text not null,
    role text not null check (role in ('viewer', 'member', 'admin', 'service', 'operator')),
    organization_id bigint references organizations,
    groups text[] not null,
    created_at timestamptz not null default now(),
    revoked_at timestamptz,
    check ((organization_id is null) = (role in ('service', 'operator')))
);

create table sessions (
    token_sha256 bytea primary key,
    key_id uuid not null references api_keys,
    organization_id bigint references organizations,
    expires_at timestamptz not null
);

-- The first answer to each Idempotency-Key. It commits with the request's own writes.
create table idempotent_replies (
    organization_id bigint references organizations,
    key text not null,
    request_sha256 bytea not null,
    sealed_reply bytea,
    created_at timestamptz not null default now(),
    unique nulls not distinct (key, organization_id)
);
create index on idempotent_replies (created_at);
