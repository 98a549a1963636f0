-- Movements dated from `since` on have changed. A pass of the analysis deletes the rows that it has dealt with.
create table movement_changes (
    id bigint generated always as identity primary key,
    organization_id bigint not null references organizations,
    since date not null
);
create index on movement_changes (organization_id);

create table analysis_settings (
    organization_id bigint primary key references organizations,
    settings jsonb not null default '{}',
    declared boolean not null default false,
    -- Those of the last pass. With others, everything is judged again.
    analyzed_with jsonb
);

-- What a pass needs of the time before its window. Keys are digests, of a currency and a direction too.
create table known_parties (
    organization_id bigint not null,
    key bigint not null,
    first_day date not null,
    primary key (organization_id, key)
);
create index on known_parties (organization_id, first_day);

-- The latest movements of one wording in one account.
create table series (
    organization_id bigint not null,
    key bigint not null,
    account_id uuid not null,
    last_day date not null,
    is_cut boolean not null,
    movements uuid[] not null,
    days date[] not null,
    sizes bigint[] not null,
    texts bigint[] not null,
    primary key (organization_id, key)
);
create index on series (organization_id, last_day);

create table anomalies (
    id uuid primary key,
    organization_id bigint not null,
    movement_id uuid not null,
    date date not null,
    type text not null,
    -- The `data` of its event.
    data json not null,
    status text not null default 'pending' check (status in ('pending', 'acknowledged', 'resolved', 'false_positive')),
    reviewed_by text,
    reviewed_at timestamptz,
    -- It no longer holds. The row stays, so that it is not announced again if it comes back.
    withdrawn boolean not null default false,
    unique (movement_id, type)
);
create index on anomalies (organization_id, date, id);

create table patterns (
    id uuid primary key,
    organization_id bigint not null,
    series_key bigint not null,
    data json not null,
    occurrences jsonb not null,
    -- It has ended for as long as the account's data reach this day.
    ended_on date,
    -- A person's, in place of the one that its occurrences give.
    held_status text check (held_status in ('paused', 'ended'))
);
create index on patterns (organization_id, id);
create index on patterns (organization_id, series_key);
