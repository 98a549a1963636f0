create table process_definitions (
    id uuid primary key,
    organization_id bigint not null references organizations,
    key text not null,
    version integer not null,
    name text,
    status text not null check (status in ('DRAFT', 'PENDING_APPROVAL', 'APPROVED', 'REJECTED', 'CURRENT', 'RETIRED')),
    -- As it was uploaded.
    xml bytea not null,
    -- Those that start it.
    messages text[] not null,
    destinations text[] not null,
    created_by text not null,
    created_at timestamptz not null default now(),
    submitted_by text,
    submitted_at timestamptz,
    decided_by text,
    decided_at timestamptz,
    comment text,
    activated_by text,
    activated_at timestamptz,
    retired_by text,
    retired_at timestamptz,
    unique (organization_id, key, version),
    constraint maker_is_not_checker check (decided_by not in (created_by, submitted_by)),
    check ((status = 'DRAFT') = (submitted_by is null)),
    check ((status in ('DRAFT', 'PENDING_APPROVAL')) = (decided_by is null))
);
create unique index one_current_version on process_definitions (organization_id, key) where status = 'CURRENT';
create trigger permanent before update of xml, created_by, key, version or delete or truncate on process_definitions
    execute function refuse_change();

-- A row for each version that was proposed, so that an approval is of exactly what was shown.
create table destinations (
    id uuid primary key,
    organization_id bigint not null references organizations,
    name text not null,
    url text not null,
    sealed_credentials bytea,
    -- They are those of the version that was in use.
    keeps_credentials boolean not null,
    status text not null check (status in ('PENDING_APPROVAL', 'APPROVED', 'REJECTED', 'RETIRED')),
    created_by text not null,
    created_at timestamptz not null default now(),
    decided_by text,
    decided_at timestamptz,
    comment text,
    retired_by text,
    retired_at timestamptz,
    constraint maker_is_not_checker check (decided_by <> created_by),
    check (status not in ('APPROVED', 'REJECTED') or decided_by is not null)
);
create unique index on destinations (organization_id, name, status) where status in ('PENDING_APPROVAL', 'APPROVED');
create index on destinations (organization_id, id);
create trigger permanent before update of name, url, created_by or delete or truncate on destinations
    execute function refuse_change();

-- Senders whose signed requests start processes.
create table signed_sources (
    name text primary key,
    organization_id bigint not null references organizations,
    sealed_secret bytea not null
);

create table process_instances (
    id uuid primary key,
    organization_id bigint not null references organizations,
    definition_id uuid not null references process_definitions,
    trace_id uuid not null,
    created_at timestamptz not null,
    ended_at timestamptz,
    history_length bigint not null,
    state text not null check (state in ('active', 'incident', 'completed', 'cancelled')),
    business_key text,
    initiator text,
    -- The processes whose events led to this instance, with its own. None of them is started again by its events.
    lineage text[],
    -- Those that it waits for.
    messages text[],
    -- JSON, as text because PostgreSQL's types for it refuse or reword some of what a variable may hold.
    snapshot text not null,
    check ((state in ('active', 'incident')) = (ended_at is null))
) with (fillfactor = 80);
create index on process_instances (organization_id, id);
create index on process_instances (definition_id, id);
create index on process_instances (organization_id, state, id) where state <> 'completed';
create index on process_instances (organization_id, business_key) where business_key is not null;

-- What has started an instance once, and never will again: an Idempotency-Key, a signed request, an event, a timer.
create table process_starts (
    organization_id bigint not null references organizations,
    key text collate "C" not null,
    instance_id uuid not null,
    request_sha256 bytea,
    primary key (organization_id, key)
);

-- A row holds the entries of one advance, as a JSON array.
create table process_history (
    instance_id uuid not null references process_instances,
    last_sequence bigint not null,
    organization_id bigint not null,
    at timestamptz not null,
    username text,
    entries text not null,
    primary key (instance_id, last_sequence)
);
create trigger permanent before update or delete or truncate on process_history execute function refuse_change();

create table process_tasks (
    id uuid primary key,
    organization_id bigint not null references organizations,
    instance_id uuid not null references process_instances,
    token bigint not null,
    element text not null,
    name text not null,
    state text not null check (state in ('open', 'completed', 'withdrawn')),
    -- With neither, it is any member's.
    users text[] not null,
    groups text[] not null,
    -- The initiator, if the task needs four eyes.
    barred_user text,
    due_at timestamptz,
    priority integer,
    form_key text,
    created_at timestamptz not null default now(),
    completed_by text,
    ended_at timestamptz,
    unique (instance_id, token),
    constraint four_eyes check (completed_by <> barred_user),
    check ((state = 'completed') = (completed_by is not null)),
    check ((state = 'open') = (ended_at is null))
);
create index on process_tasks (organization_id, id) where state = 'open';
create index on process_tasks (organization_id, completed_by, id) where state = 'completed';

-- An array of arrays must be rectangular, so lists of many rows are passed as JSON.
create function texts(list jsonb) returns text[] language sql immutable strict as $$
    select array(select jsonb_array_elements_text(list))
$$;
