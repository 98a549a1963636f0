-- With no organization, the declared rules that apply to every one.
create table rule_lists (
    organization_id bigint references organizations,
    declared boolean not null,
    rules jsonb not null,
    unique nulls not distinct (organization_id, declared)
);

create table transfers (
    id uuid primary key,
    organization_id bigint not null references organizations,
    out_id uuid not null references movements,
    in_id uuid not null references movements,
    state text not null check (state in ('paired', 'suggested', 'rejected')),
    reason text,
    decided_by text,
    unique (out_id, in_id)
);
create index on transfers (in_id);
create index on transfers (organization_id, id);
create unique index on transfers (out_id) where state = 'paired';
create unique index on transfers (in_id) where state = 'paired';

-- The accounts that feeds fill. One that several fill is there for each.
create view filled_accounts as
select organization_id, account_id from feeds
union all select f.organization_id, l.account_id from feeds f join link_accounts l on l.feed_id = f.id;

-- Live movements, with their category: the last one that they were given, or else that of their entry's other line.
create view booked_movements as
select m.id, m.organization_id, m.feed_id, m.account_id, entry_id, import_id, m.date, m.post_date, m.amount, m.currency,
       m.description, m.counterparty, reference, source_id, announced, f.*, link.institution_id,
       coalesce(link.number, feed_number) as account_number, e.number as entry_number,
       greatest(e.date, (select max(date) from journal_entries
                         where m.category_id is not null and source_type = 'reclassification' and source_ref = m.id)) as classified_on,
       case when m.category_id is null then coalesce(m.party, e.counterparty) else m.party end as party,
       category.id as category_id, category.name as category,
       case when m.category_id is not null then m.category_source when category.name <> usual_category then 'rule' end as category_source
from movements m
cross join lateral (
    select name as feed, connector, kind = 'card' as is_card, memory ->> 'account_number' as feed_number,
           case when m.amount > 0 then income_account else expense_account end as usual_category
    from feeds where id = m.feed_id offset 0) f
left join lateral (
    select institution_id, split_part(identity, ' ', 2) as number from link_accounts l
    where (l.feed_id, l.account_id) = (m.feed_id, m.account_id) offset 0) link on true
left join lateral (select number, date, counterparty from journal_entries where id = m.entry_id offset 0) e on true
left join lateral (
    select id, name from accounts where id = coalesce(m.category_id, (
        select account_id from journal_lines l
        where (l.organization_id, entry_number) = (m.organization_id, e.number) and l.account_id <> m.account_id))
    offset 0) category on true
where voided_at is null and same_as is null and not dismissed;
