//! Habilitalo turns bank statements into a double-entry ledger, through durable jobs on PostgreSQL.
//!
//! The modules form layers, and each uses only those below it. `docs/architecture.md` has the map.

// Doors
pub mod api;
pub mod cli;
pub mod console;

// Operations
pub mod app;
pub mod operations;

// Subjects
pub mod analysis;
pub mod connectors;
pub mod events;
pub mod feeds;
pub mod ledger;
pub mod pipelines;
pub mod processes;

// Platform
pub mod access;
pub mod db;
pub mod outbound;
pub mod queue;
pub mod secrets;

// Cores
pub mod bpmn;
pub mod declarations;
pub mod matching;
pub mod money;
pub mod page;
pub mod problem;
pub mod shares;
pub mod statements;
