drop function claim_jobs;

-- Takes an equal share from each organization, or each of its lanes, that has work. Turns go round a ring that starts
-- after the last one served. `lanes` and `rooms` say how many more the worker can take of those lanes.
-- The `busy` organizations have `places_taken` in it, and where there are several none may pass `most_for_one`.
create function claim_jobs(
    worker text, kind text, wanted integer, attempts_allowed integer, last_organization bigint, last_lane uuid,
    lanes uuid[], rooms integer[], default_room integer, only_for bigint[],
    busy bigint[], places_taken integer[], most_for_one integer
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
    is_shared constant boolean := (select count(*) = 2 from (select from organizations order by id limit 2) two);
    even_share integer;
    place integer;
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
        continue when is_shared and places_taken[array_position(busy, at_organization)] >= most_for_one;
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
    even_share := wanted / cardinality(turn_lanes);
    for nth in 1..cardinality(turn_lanes) loop
        turn_rooms[nth] := least(turn_rooms[nth], even_share);
        continue when not is_shared;
        if turn_organizations[nth] <> all (busy) then
            busy := busy || turn_organizations[nth];
            places_taken := places_taken || 0;
        end if;
        place := array_position(busy, turn_organizations[nth]);
        turn_rooms[nth] := least(turn_rooms[nth], most_for_one - places_taken[place]);
        places_taken[place] := places_taken[place] + turn_rooms[nth];
    end loop;
    return query
    update apalis.jobs
    set status = 'Running', lock_by = worker, lock_at = statement_timestamp(), attempts = attempts + 1,
        max_attempts = coalesce((overrides #>> '{retry,attempts}')::integer, attempts_allowed)
    where ctid = any (array(
        select taken.ctid from unnest(turn_organizations, turn_lanes, turn_rooms) as turn (organization_id, lane, most), lateral (
            select ctid from apalis.jobs
            where status = 'Queued' and job_type = kind and organization_id = turn.organization_id and lane = turn.lane
              and (only_for is null or run_id is not null or lane <> no_lane or serial_key is not null)
            order by priority desc, id limit turn.most for update skip locked) taken))
    returning id, lock_at, job, attempts, organization_id, nullif(lane, no_lane), run_id, step, trace_id, requested_by,
              overrides, created_at, serial_key is not null, priority, even_share;
    -- Other workers had those turns' jobs. The rest of the ring may have more.
    if not found and cardinality(turn_lanes) = wanted and only_for is null then
        perform pg_notify('habilitalo_jobs', 'queued ' || kind);
    end if;
end $$;
