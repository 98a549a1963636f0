-- What an event said when it last came, so that a change under its id is told from a repeat. Null until it comes again.
alter table seen_events add digest bigint, add import_id uuid;

-- An event can be corrected too. The stored rows met a narrower check, so they need not be read.
alter table source_rows drop constraint source_rows_check,
    add check (case when movement_id is null then status in ('staged', 'duplicate', 'corrected', 'error', 'skipped', 'pending')
                    else status in ('staged', 'duplicate', 'review', 'corrected') end) not valid;

-- The id of a file's row that a later file replaced or deleted.
create table replaced_ids (
    organization_id bigint not null references organizations,
    account_id uuid not null,
    source_id text not null,
    import_id uuid not null references imports,
    -- What it took out of the books, if the account had the row by then.
    movement_id uuid references movements,
    primary key (account_id, source_id, import_id)
);

alter table fintoc_chunks
    add row_count integer not null default 0,
    add failed integer not null default 0;

alter table link_accounts
    -- The balance before the posting day `opening_day`, counted back from the first sound one that the bank stated.
    add opening numeric,
    add opening_day date,
    -- The balance at the end of `closing_day`, from the latest sound one. A reversal makes the earlier ones untrue.
    add closing numeric,
    add closing_day date;
create index on link_accounts (account_id);

-- The nil id stands for the import of a link's balance.
create view bank_balances as
select account_id, date, import_id, amount from stated_balances
union all select account_id, closing_day, '00000000-0000-0000-0000-000000000000', closing from link_accounts where closing is not null;
