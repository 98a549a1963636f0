//! The web console.

mod journeys;
mod pages;

const SCRIPT: &str = "<script>document.title='run'</script>";
