create table organizations (
    id bigint generated always as identity primary key,
    name text not null unique,
    timezone text not null,
    -- Declared in pipelines.yaml, and so read-only everywhere else.
    declared boolean not null,
    created_at timestamptz not null default now()
);

-- Each version of a project's declarations that was stored, so that an older copy cannot undo a newer one.
create table declarations (
    digest bytea primary key,
    edited_at timestamptz not null,
    applied_at timestamptz not null default clock_timestamp()
);
