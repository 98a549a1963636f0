-- Nothing uses these. Without them, a dump of our two schemas needs no extension.
drop function apalis.push_job, apalis.generate_ulid;
alter table apalis.jobs drop column metadata;

-- What roles other than the owner hold in our schemas. Default privileges may add to it whenever an object is made.
create function outside_grants() returns table (kind text, object text, grantee text) language sql stable as $$
    with ours as (select tableoid, oid, nspowner, nspacl from pg_namespace where nspname in ('habilitalo', 'apalis')),
    objects (kind, catalog, id, owner, acl) as (
        select 'schema', tableoid, oid, nspowner, nspacl from ours
        union all
        select 'table', c.tableoid, c.oid, relowner, relacl from pg_class c join ours on ours.oid = relnamespace
        union all
        select 'table', c.tableoid, c.oid, relowner, attacl
        from pg_class c join ours on ours.oid = relnamespace join pg_attribute on attrelid = c.oid
        where attacl is not null
        union all
        -- With no list of its own, a function is open to all. An extension's functions are not ours to close.
        select 'routine', p.tableoid, p.oid, proowner, coalesce(proacl, acldefault('f', proowner))
        from pg_proc p join ours on ours.oid = pronamespace
        where not exists (select from pg_depend where (classid, objid, deptype) = (p.tableoid, p.oid, 'e')))
    select distinct kind, (pg_identify_object(catalog, id, 0)).identity,
           case grantee when 0 then 'public' else grantee::regrole::text end
    from objects, aclexplode(acl) where grantee <> owner
$$;

-- Takes all that away. It ends every migration run and every restore, in the same transaction.
create procedure make_private() language plpgsql as $$
declare
    held record;
begin
    for held in select * from habilitalo.outside_grants() loop
        execute format('revoke all on %s %s from %s cascade', held.kind, held.object, held.grantee);
    end loop;
    -- A revoke that is not ours to make only warns.
    for held in select * from habilitalo.outside_grants() loop
        raise insufficient_privilege using message = format(
            '%s cannot revoke what %s holds on %s %s: make %1$s its owner',
            current_user, held.grantee, held.kind, held.object);
    end loop;
end $$;
