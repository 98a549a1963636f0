-- apalis-postgres creates apalis.jobs and apalis.workers; this adapts them. docs/architecture.md says why.

drop trigger notify_workers on apalis.jobs;
drop function apalis.notify_new_jobs, apalis.get_jobs;
alter table apalis.jobs drop constraint fk_worker_lock_by;
drop index apalis.unique_job_id, apalis.lidx, apalis.idx_apalis_jobs_lock_by,
    apalis.idx_apalis_jobs_fetch_partial, apalis.idx_jobs_idempotency_key;

alter table apalis.workers
    add column lease interval not null,
    -- Names the worker's connections, which are cut when it is given up for dead.
    add column application_name text,
    -- Processes of one machine can tell at once that a pid is gone, without waiting for the lease.
    add column machine text not null,
    add column pid integer not null,
    -- A server with no worker is listed too, so that it can be cut off if it freezes while holding a lock.
    add column takes_jobs boolean not null;

-- Only unfinished jobs are here: Pending (for their time or their key), Queued (free to start) or Running.
alter table apalis.jobs
    alter column id type uuid using id::uuid,
    alter column job_type type text collate "C",
    alter column priority set not null,
    add column organization_id bigint not null,
    -- The nil UUID for a job in no lane.
    add column lane uuid not null,
    add column serial_key text collate "C",
    add column run_id uuid,
    add column step text,
    add column feed text,
    add column trace_id uuid not null,
    add column requested_by text,
    add column overrides jsonb,
    add column earlier_attempts jsonb,
    add column created_at timestamptz not null default now(),
    add check (status in ('Pending', 'Queued', 'Running')),
    add check ((status = 'Running') = (lock_at is not null)),
    alter column job set statistics 0,
    alter column earlier_attempts set statistics 0,
    set (fillfactor = 45, autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 2000, vacuum_truncate = false);
-- A claim writes a second version of every row. With room left for it, no page has to be added or split.
alter index apalis.jobs_pkey set (fillfactor = 45);

create index jobs_queued on apalis.jobs (job_type, organization_id, lane, priority desc, id) where status = 'Queued';
-- Few run at once, so a worker's are found by reading them all. An index of its long name would slow every claim.
create index jobs_running on apalis.jobs (lock_at) where status = 'Running';
create index jobs_awaiting_time on apalis.jobs (run_at) where status = 'Pending' and serial_key is null;
create index jobs_awaiting_key on apalis.jobs (organization_id, serial_key, run_at, id)
    where status = 'Pending' and serial_key is not null;
create unique index jobs_holding_key on apalis.jobs (organization_id, serial_key)
    where status <> 'Pending' and serial_key is not null;
create unique index jobs_unique on apalis.jobs (organization_id, job_type, idempotency_key)
    where idempotency_key is not null;
create index jobs_of_step on apalis.jobs (run_id, step) where run_id is not null;

-- History has a table of its own, so that its size never slows a claim.
create table finished_jobs (
    id uuid primary key,
    organization_id bigint not null,
    created_at timestamptz not null,
    run_at timestamptz not null,
    started_at timestamptz,
    ended_at timestamptz not null,
    priority integer not null,
    trace_id uuid not null,
    run_id uuid,
    lane uuid,
    kind text collate "C" not null,
    state text not null check (state in ('succeeded', 'failed', 'cancelled')),
    args bytea not null,
    serial_key text collate "C",
    unique_key text,
    step text,
    feed text,
    requested_by text,
    overrides jsonb,
    earlier_attempts jsonb,
    worker text,
    error text,
    result jsonb
);
-- No job is looked up by these, and sorting a sample of them is most of what ANALYZE would do.
alter table finished_jobs
    alter column args set statistics 0, alter column result set statistics 0, alter column earlier_attempts set statistics 0,
    alter column overrides set statistics 0, alter column worker set statistics 0, alter column trace_id set statistics 0,
    alter column run_at set statistics 0, alter column started_at set statistics 0;
create index on finished_jobs (organization_id, id);
create index on finished_jobs (kind, id);
create index on finished_jobs (state, id) where state <> 'succeeded';
create index on finished_jobs (lane, id) where lane is not null;
create index on finished_jobs (run_id, step) where run_id is not null;

create view all_jobs as
select id, organization_id, job_type as kind,
       case when status = 'Running' then 'running' when attempts > 0 then 'retrying' else 'waiting' end as state,
       job as args, priority, created_at, run_at, lock_at as started_at, null::timestamptz as ended_at,
       lock_by as worker, null::text as error, null::jsonb as result, earlier_attempts,
       serial_key, run_id, step, feed, trace_id, requested_by, lane
from apalis.jobs
-- True of every job. It lets the indexes find the few in a table that a backlog has left large.
where status = 'Queued' or status = 'Running'
   or status = 'Pending' and serial_key is null or status = 'Pending' and serial_key is not null
union all
select id, organization_id, kind, state, args, priority, created_at, run_at, started_at, ended_at,
       worker, error, result, earlier_attempts, serial_key, run_id, step, feed, trace_id, requested_by, lane
from finished_jobs;

create table paused_kinds (kind text primary key);

create table held_lanes (
    kind text,
    lane uuid,
    pause interval not null,
    -- When the next probe may start.
    until timestamptz not null,
    primary key (kind, lane)
);

-- The recent claims of kinds that have a rate limit.
create table job_starts (kind text not null, started_at timestamptz not null, jobs integer not null);
create index on job_starts (kind, started_at);

-- Attempts since the database was made, by how they ended and how long they took. Workers add theirs as they beat.
create table attempt_statistics (
    kind text not null,
    failed boolean not null,
    up_to_seconds double precision not null,
    attempts bigint not null,
    seconds double precision not null,
    primary key (kind, failed, up_to_seconds)
);

-- The same for the last hour, by organization.
create table attempt_minutes (
    minute timestamptz not null,
    organization_id bigint not null,
    succeeded bigint not null,
    failed bigint not null,
    primary key (minute, organization_id)
);

create function with_attempt(
    earlier jsonb, started_at timestamptz, ended_at timestamptz, worker text, error text, result jsonb
) returns jsonb language sql stable as $$
    select case when started_at is null then earlier else coalesce(earlier, '[]') || jsonb_build_object(
        'startedAt', started_at, 'endedAt', ended_at, 'worker', worker, 'error', error, 'result', result) end
$$;

-- The functions below fix their plans: the queue goes from empty to huge faster than its statistics do.

-- Takes an equal share from each organization, or each of its lanes, that has work. Turns go round a ring that starts
-- after the last one served. `lanes` and `rooms` say how many more the worker can take of those lanes.
create function claim_jobs(
    worker text, kind text, wanted integer, attempts_allowed integer, last_organization bigint, last_lane uuid,
    lanes uuid[], rooms integer[], default_room integer, only_for bigint[]
) returns table (
    id uuid, lock_at timestamptz, job bytea, attempts integer, organization_id bigint, lane uuid, run_id uuid, step text,
    trace_id uuid, requested_by text, overrides jsonb, created_at timestamptz, has_key boolean, priority integer,
    share integer
) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set jit = off
set plan_cache_mode = force_generic_plan as $$
#variable_conflict use_column
declare
    no_lane constant uuid := '00000000-0000-0000-0000-000000000000';
    at_organization bigint := last_organization;
    at_lane uuid := last_lane;
    wrapped boolean := false;
    room integer;
    turn_organizations bigint[] := '{}';
    turn_lanes uuid[] := '{}';
    turn_rooms integer[] := '{}';
begin
    if exists (select from paused_kinds p where p.kind = claim_jobs.kind)
        or not exists (select from apalis.workers w where w.id = worker) then
        return;
    end if;
    while cardinality(turn_lanes) < wanted loop
        select organization_id, lane into at_organization, at_lane from apalis.jobs
        where status = 'Queued' and job_type = kind and (organization_id, lane) > (at_organization, at_lane)
        order by organization_id, lane limit 1;
        exit when wrapped and (not found or (at_organization, at_lane) > (last_organization, last_lane));
        if not found then
            wrapped := true;
            at_organization := 0;
            at_lane := no_lane;
            continue;
        end if;
        continue when at_organization <> all (only_for);
        room := case at_lane when no_lane then wanted else coalesce(rooms[array_position(lanes, at_lane)], default_room) end;
        if room > 0 and at_lane <> no_lane
            and exists (select from held_lanes h where (h.kind, h.lane) = (claim_jobs.kind, at_lane)) then
            update held_lanes set until = now() + pause
            where ctid = (select ctid from held_lanes h where (h.kind, h.lane) = (claim_jobs.kind, at_lane) and until <= now()
                          for update skip locked);
            -- One probe at a time. One that died with its worker stops counting when it is rescued.
            room := (found and not exists (select from apalis.jobs where status = 'Running' and lane = at_lane
                                                                     and job_type = kind))::integer;
        end if;
        continue when room = 0;
        turn_organizations := turn_organizations || at_organization;
        turn_lanes := turn_lanes || at_lane;
        turn_rooms := turn_rooms || room;
    end loop;
    if cardinality(turn_lanes) = 0 then
        return;
    end if;
    share := wanted / cardinality(turn_lanes);
    return query
    update apalis.jobs
    set status = 'Running', lock_by = worker, lock_at = statement_timestamp(), attempts = attempts + 1,
        max_attempts = coalesce((overrides #>> '{retry,attempts}')::integer, attempts_allowed)
    where ctid = any (array(
        select taken.ctid from unnest(turn_organizations, turn_lanes, turn_rooms) as turn (organization_id, lane, most), lateral (
            select ctid from apalis.jobs
            where status = 'Queued' and job_type = kind and organization_id = turn.organization_id and lane = turn.lane
              and (only_for is null or run_id is not null or lane <> no_lane or serial_key is not null)
            order by priority desc, id limit least(share, turn.most) for update skip locked) taken))
    returning id, lock_at, job, attempts, organization_id, nullif(lane, no_lane), run_id, step, trace_id, requested_by,
              overrides, created_at, serial_key is not null, priority, share;
    -- Other workers had those turns' jobs. The rest of the ring may have more.
    if not found and cardinality(turn_lanes) = wanted and only_for is null then
        perform pg_notify('habilitalo_jobs', 'queued ' || kind);
    end if;
end $$;

-- Moves jobs to the history. A job with a lease given is moved only if that lease still holds.
create function end_jobs(ids uuid[], leases timestamptz[], states text[], errors text[], results jsonb[])
returns table (
    id uuid, kind text, state text, organization_id bigint, run_id uuid, step text, serial_key text, feed text,
    trace_id uuid, error text, failed_args bytea
) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off set enable_mergejoin = off set jit = off
set plan_cache_mode = force_generic_plan as $$
#variable_conflict use_column
begin
    return query
    with ended as (
        delete from apalis.jobs j using unnest(ids, leases, states, errors, results) as e (id, lease, state, error, result)
        where j.id = e.id and (e.lease is null or j.lock_at = e.lease)
        returning j.id, organization_id, created_at, run_at, lock_at, statement_timestamp(), priority, trace_id, run_id,
                  nullif(lane, '00000000-0000-0000-0000-000000000000'), job_type, state, job, serial_key,
                  idempotency_key, step, feed, requested_by, overrides, earlier_attempts, lock_by,
                  case when lock_at is not null then error end, result)
    insert into finished_jobs table ended
    returning id, kind, state, organization_id, run_id, step, serial_key, feed, trace_id, error,
              case when state = 'failed' then args end;
end $$;

create function step_standing(run uuid, name text) returns text language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
begin
    return case when exists (select from apalis.jobs where run_id = run and step = name) then 'running'
                else (select coalesce(max(nullif(state, 'succeeded')), 'succeeded') from finished_jobs
                      where run_id = run and step = name) end;
end $$;

-- Frees the jobs whose time has come, one at a time for each key. Answers the seconds until the next one is due.
create function promote_jobs() returns double precision language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off set enable_mergejoin = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
    due uuid[];
    next_keyed timestamptz;
    kind text;
begin
    perform pg_advisory_xact_lock(hashtext('habilitalo promote'));
    with recursive heads as (
        (select organization_id, serial_key, run_at, id from apalis.jobs
         where status = 'Pending' and serial_key is not null order by 1, 2, 3, 4 limit 1)
        union all
        select following.* from heads, lateral (
            select organization_id, serial_key, run_at, id from apalis.jobs
            where status = 'Pending' and serial_key is not null
              and (organization_id, serial_key) > (heads.organization_id, heads.serial_key)
            order by 1, 2, 3, 4 limit 1) following)
    select array_agg(id) filter (where run_at <= clock_timestamp()), min(run_at) filter (where run_at > now())
    into due, next_keyed from heads
    where not exists (select from apalis.jobs holder where status <> 'Pending' and holder.serial_key is not null
                      and (holder.organization_id, holder.serial_key) = (heads.organization_id, heads.serial_key));
    due := due || array(select id from apalis.jobs where status = 'Pending' and serial_key is null and run_at <= now()
                        order by run_at limit 5000);
    if cardinality(due) > 0 then
        for kind in
            with promoted as (
                update apalis.jobs set status = 'Queued'
                where id = any (array(select id from apalis.jobs where id = any (due) for update skip locked))
                  and status = 'Pending'
                returning job_type)
            select distinct job_type from promoted
        loop
            perform pg_notify('habilitalo_jobs', 'queued ' || kind);
        end loop;
    end if;
    return extract(epoch from least(next_keyed,
        (select min(run_at) from apalis.jobs where status = 'Pending' and serial_key is null)) - clock_timestamp());
end $$;
