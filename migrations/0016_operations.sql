-- Each change that a person or a key made. It has no foreign keys, since it outlives an erased organization.
create table audit_log (
    id bigint generated always as identity primary key,
    at timestamptz not null default statement_timestamp(),
    -- Null for a change to the whole installation.
    organization_id bigint,
    key_id uuid,
    trace_id uuid,
    username text,
    door text not null check (door in ('cli', 'api', 'console')),
    action text not null,
    target text,
    details jsonb not null
);
create index on audit_log (organization_id, id);

create function refuse_audit_change() returns trigger language plpgsql as $$
begin
    -- The one exception is taking the personal data out, when an organization is erased.
    if tg_op = 'UPDATE' and current_setting('habilitalo.erasing', true) = 'on'
       and (new.id, new.at, new.organization_id, new.door, new.action) = (old.id, old.at, old.organization_id, old.door, old.action)
       and num_nonnulls(new.username, new.key_id, new.trace_id, new.target) = 0 and new.details = '{}' then
        return new;
    end if;
    raise restrict_violation using message = format('%s on audit_log is not allowed: its rows are permanent', tg_op);
end $$;
create trigger only_anonymized before update on audit_log for each row execute function refuse_audit_change();
create trigger permanent before delete or truncate on audit_log for each statement execute function refuse_audit_change();

-- An Idempotency-Key belongs to its user. Nothing says whose the stored ones were, so each user that could have sent
-- one keeps it: a request that is repeated across the upgrade must not be done twice.
alter table idempotent_replies drop constraint idempotent_replies_key_organization_id_key, add column username text;
with unowned as (delete from idempotent_replies returning *)
insert into idempotent_replies (organization_id, key, request_sha256, sealed_reply, created_at, username)
select organization_id, key, request_sha256, sealed_reply, created_at, users.username
from unowned, lateral (select distinct username from api_keys k
                       where k.organization_id is null or k.organization_id = unowned.organization_id) users;
alter table idempotent_replies alter column username set not null, add unique nulls not distinct (key, username, organization_id);

update process_starts s set key = 'request ' || i.initiator || chr(10) || substr(s.key, length('request ') + 1)
from process_instances i where i.id = s.instance_id and starts_with(s.key, 'request ') and i.initiator is not null;

-- An endpoint that is no longer declared is kept out of sight, and notes what it misses in case it comes back.
alter table webhook_endpoints add column removed_at timestamptz, drop constraint one_endpoint_per_url;
create unique index one_endpoint_per_url on webhook_endpoints (organization_id, url) where removed_at is null;

-- One row: whose declarations are stored. The digest is emptied, since steps' secrets are now stored encrypted.
delete from declarations where applied_at < (select max(applied_at) from declarations);
update declarations set digest = '';
alter table declarations drop column edited_at, add column project text,
    -- What endpoints' URLs and feeds' settings took from the environment, so that every process can hide it.
    add column plain_variables text[] not null default '{}';
create unique index on declarations ((true));
