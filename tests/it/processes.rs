//! Processes, through a real server and a stand-in core.

mod approval;
mod calls;
mod people;
mod starts;
mod walkthrough;
