//! The one integration test binary. Every test has a database of its own, on a real PostgreSQL.

mod declarations;
mod demo;
mod faults;
mod importing;
mod journal;
mod layers;
mod layouts;
mod pipelines;
mod private_database;
mod queue;
mod reader;
mod samples;
mod support;
mod workers;
