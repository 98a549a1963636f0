-- Matching compares the sources' own rows. So a movement has a row of `movements`, a wording, for each layout that shows it.
alter table movements
    -- No live source writes it so any more. Its other wordings, or an API's id, stand for it.
    add unsourced boolean not null default false,
    -- A person said that it is the movement `same_as`.
    add merged boolean not null default false,
    -- Its source took the movement, or these figures of it, back. A file that still has them does not bring them back.
    add withdrawn boolean not null default false;
create index on movements (account_id, date) where withdrawn and voided_at is not null;
create index on movements (account_id, date) where instalment > 1;
create index on movements (account_id) where same_as is not null and balance is not null;

-- The imports of its layout whose rows it repeated. Together they cover one stretch of the account's history.
alter table imports add overlaps_with uuid[] not null default '{}';

alter table opening_balances add is_estimate boolean not null default false;

-- A movement may be asked about again, and also once it is in the books.
alter table reviews
    drop constraint reviews_id_fkey,
    add movement_id uuid references movements,
    add kind text not null default 'repeat'
        check (kind in ('repeat', 'changed', 'withdrawn', 'unlisted', 'doubled', 'own_entry', 'opening')),
    -- The reviews of one doubt can be answered at once.
    add doubt_id uuid,
    alter candidate_id drop not null,
    -- In place of a candidate.
    add entry_id uuid,
    -- In place of the movement's.
    add amount numeric,
    add check ((candidate_id is null) <> (entry_id is null));
update reviews r set movement_id = r.id, doubt_id = first
from (select r.id, first_value(r.id) over (partition by m.import_id, c.import_id, reason order by r.id) as first
      from reviews r join movements m using (id) join movements c on c.id = candidate_id) doubts
where r.id = doubts.id;
-- Those of rows that an undo had voided were never shown.
delete from reviews r using movements m where m.id = r.id and answer is null and voided_at is not null;
alter table reviews alter movement_id set not null, alter doubt_id set not null, alter kind drop default;
create index on reviews (movement_id);
create index on reviews (doubt_id) where answer is null;
create index on reviews (entry_id) where entry_id is not null;

-- A line of a person's own entry that a movement has turned out to be. The entry `clearing_id` moves the line to the
-- transit account, where the movement meets it.
create table clearings (
    movement_id uuid primary key references movements,
    organization_id bigint not null references organizations,
    entry_id uuid not null,
    position smallint not null,
    clearing_id uuid not null unique,
    unique (entry_id, position)
);

-- What a source said never changes. What was made of it may, when a person answers.
drop trigger settled on source_rows;
create trigger settled before update of organization_id, import_id, position, line, raw on source_rows
    execute function refuse_change();

-- A movement's own row, and its other wordings.
create function wordings_of(movement uuid) returns setof movements language sql stable as $$
    select * from movements where id = movement and voided_at is null
    union all select * from movements where same_as = movement and not in_review and voided_at is null
$$;

create function note_overlaps(ids uuid[]) returns void language sql as $$
    update imports i set overlaps_with = array(
        select distinct w.import_id from source_rows r, wordings_of(r.movement_id) w
        where r.import_id = i.id and r.status in ('duplicate', 'review') and r.note is null and w.import_id <> i.id
          and not w.unsourced and (select form from imports where id = w.import_id) = i.form)
    where id = any (ids)
$$;

-- Each wording of these undone imports goes to the first live import that repeated it. If none did, it is dropped.
create function hand_down_wordings(undone uuid[]) returns void language sql as $$
    with own as materialized (
        select w.id, w.same_as is not null and not w.in_review as is_further, movement_id, form
        from (select distinct movement_id from source_rows where import_id = any (undone)) vouched, wordings_of(movement_id) w,
             lateral (select form from imports where id = w.import_id offset 0) i
        where w.import_id = any (undone) and not w.unsourced),
    heirs as (
        select own.*, heir.* from own left join lateral (
            select r.import_id, r.position from source_rows r
            where r.movement_id = own.movement_id and r.status in ('duplicate', 'review')
              and (select undone_at is null and form = own.form from imports where id = r.import_id)
              and not exists (select from wordings_of(own.movement_id) where import_id = r.import_id)
            order by 1, 2 limit 1) heir on true)
    update movements m
    set import_id = coalesce(heirs.import_id, m.import_id), source_position = coalesce(position, source_position),
        unsourced = heirs.import_id is null, voided_at = case when heirs.import_id is null and is_further then now() end
    from heirs where m.id = heirs.id
$$;

update movements m set merged = true from reviews r where r.id = m.id and answer = 'same';

update movements m set withdrawn = true from source_ids s
where s.movement_id = coalesce(m.same_as, m.id) and digest is null and not in_review
  and voided_at = (select voided_at from movements where id = s.movement_id);

-- What a movement was before an API corrected it is a file's wording, or else figures that the API took back.
with former as (
    update movements w set withdrawn = connector <> 'csv-v1', source_position = m.source_position
    from movements m, imports i where w.source_position is null and m.id = w.same_as and i.id = w.import_id
    returning w.same_as, connector)
update movements set unsourced = true where id in (select same_as from former where connector = 'csv-v1');

select hand_down_wordings(array(select id from imports where undone_at is not null));

-- A row that was written just as a known one had no wording of its own, even in another layout.
insert into movements (id, organization_id, feed_id, account_id, same_as, import_id, source_position, date, sequence,
                       instalment, in_review, hash, amount, currency, description, counterparty, reference)
select gen_random_uuid(), organization_id, own_feed, account_id, movement_id, own_import, position, date,
       (select max(sequence) from movements where (account_id, date, hash, amount) = (m.account_id, m.date, m.hash, m.amount)
                                              and voided_at is null)
           + row_number() over (partition by account_id, date, hash, amount),
       instalment, false, hash, amount, currency, description, counterparty, reference
from (select distinct on (movement_id, form) movement_id, position, i.id as own_import, feed_id as own_feed, first_day, last_day
      from source_rows r join imports i on i.id = r.import_id
      where status in ('duplicate', 'review') and connector = 'csv-v1' and undone_at is null and movement_id is not null
        and not exists (select from wordings_of(movement_id) w where not unsourced
                                                                 and (select form from imports where id = w.import_id) = i.form)
      order by movement_id, form, i.id) lacking,
     lateral (select * from wordings_of(movement_id) order by date between first_day and last_day desc, id limit 1) m;

select note_overlaps(array(select id from imports where connector = 'csv-v1' and undone_at is null and duplicates + in_review > 0));
