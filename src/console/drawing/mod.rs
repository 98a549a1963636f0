//! SVG, drawn on the server. Colours come from classes, since the Content-Security-Policy allows no inline style.

pub mod charts;
mod layout;
pub mod process;
pub mod run;
mod shapes;
