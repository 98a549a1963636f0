//! These folders are embedded in the binary, so a change in any of them must rebuild it.

fn main() {
    for folder in ["migrations", "jobs", "connectors", "examples", "processes"] {
        println!("cargo:rerun-if-changed={folder}");
    }
}
