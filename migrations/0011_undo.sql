-- What each import gave its feed, so that undoing it can take that back.
alter table imports
    -- When its last row was staged.
    add column staged_at timestamptz,
    -- What its source alone showed the connector. Null on a staged import means that the source must be read again to tell.
    add column lesson jsonb,
    -- The mapping that a person had the feed keep with it.
    add column mapping jsonb,
    -- Its duplicates of movements that an undone import brought, and that it is now the first to vouch for.
    add column inherited integer not null default 0;

-- Unlike `last_sync_at`, no import moves it.
alter table feeds add column last_pull_at timestamptz;

-- A person's category for a movement. It is kept while a transfer overrides it, and when the movement is voided.
create table chosen_categories (
    movement_id uuid primary key references movements,
    organization_id bigint not null,
    -- The movement's.
    account_id uuid not null,
    category_id uuid not null,
    party text,
    foreign key (organization_id, account_id) references accounts (organization_id, id),
    foreign key (organization_id, category_id) references accounts (organization_id, id)
);
create index on chosen_categories (account_id);

update feeds set last_pull_at = last_sync_at where remote or config ? 'inbox';

update imports set staged_at = created_at, lesson = case when connector <> 'csv-v1' then '{}'::jsonb end
where staged_through = row_count;

-- An import's settings list the feed's mappings, newest first. It brought the first if the import before it lacked that one.
with read_with as (
    select i.id, feed_id, coalesce(feed_settings -> 4, f.mappings) as mappings, f.mappings as kept
    from imports i join feeds f on f.id = feed_id where f.mappings <> '[]'),
brought as (
    select id, feed_id, kept, mappings -> 0 as mapping, jsonb_build_array(jsonb_build_object('shape', mappings -> 0 -> 'shape')) as shape,
           lag(mappings, 1, '[]') over (partition by feed_id order by id) as before
    from read_with)
update imports i set mapping = b.mapping from brought b
where i.id = b.id and b.mapping is not null and not before @> jsonb_build_array(b.mapping)
  -- Unless a person has had the feed forget it since.
  and kept @> shape and not exists (select from read_with later where later.feed_id = b.feed_id and later.id > b.id and not later.mappings @> shape);

update imports set inherited = heirs.count from (
    select heir.import_id, count(*)
    from imports undone join source_rows brought on brought.import_id = undone.id and brought.status = 'staged',
         lateral (select import_id from source_rows r join imports i on i.id = r.import_id
                  where movement_id = brought.movement_id and status = 'duplicate' and i.undone_at is null order by 1 limit 1) heir
    where undone.undone_at is not null group by 1) heirs
where id = heirs.import_id;

insert into chosen_categories
select id, organization_id, account_id, category_id, party from movements where category_source = 'manual';
