//! The one integration test binary. Every test has a database of its own, on a real PostgreSQL.

mod access;
mod api;
mod connectors;
mod declarations;
mod demo;
mod events;
mod faults;
mod fintoc;
mod fleet;
mod importing;
mod journal;
mod layers;
mod layouts;
mod outside_tools;
mod overlap;
mod pipelines;
mod polling;
mod private_database;
mod queue;
mod reader;
mod samples;
mod schedules;
mod support;
mod webhooks;
mod workers;
