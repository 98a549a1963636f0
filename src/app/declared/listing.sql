-- Everything that was stored from pipelines.yaml. Rows that share their first three columns are parts of one thing.
-- `purpose` is what its owner sealed the secret for.
select o.name as organization, kind, thing.name, settings, purpose, sealed
from (
    select id, 'organization', name, jsonb_build_object('timezone', timezone, 'sees_all_events', sees_all_events),
           null::text, null::bytea
    from organizations where declared
    union all
    select organization_id, 'feed', name,
           jsonb_build_object('connector', connector, 'account', account_id, 'currency', currency, 'kind', kind,
                              'income_account', income_account, 'expense_account', expense_account, 'config', config,
                              'shared_credentials', shared_credentials),
           format('feed %s %s', organization_id, name), sealed_credentials
    from feeds where declared
    union all
    select organization_id, 'webhook', name,
           jsonb_build_object('url', url, 'events', events, 'description', description, 'format', format, 'retry', retry,
                              'disable_after', disable_after),
           'webhook ' || id, sealed_secret
    from webhook_endpoints where name is not null and removed_at is null
    union all
    select organization_id, 'source', name, '{}', 'source ' || name, sealed_secret from signed_sources
    union all
    select organization_id, 'analysis', null, settings, null, null from analysis_settings where declared
    union all
    select organization_id, 'rules', null, jsonb_object_agg('rule ' || position, rule), null, null
    from rule_lists, jsonb_array_elements(rules::jsonb) with ordinality as listed (rule, position)
    where declared group by organization_id
    union all
    select null, 'pipeline', name, jsonb_build_object('step ' || (step ->> 'name'), step #- '{overrides,sealed_args}'),
           'job arguments', decode(step #>> '{overrides,sealed_args}', 'hex')
    from pipelines, jsonb_array_elements(steps::jsonb) as step
    union all
    select null, 'schedule', name, definition, null, null from schedules
) as thing (organization_id, kind, name, settings, purpose, sealed)
left join organizations o on o.id = organization_id
