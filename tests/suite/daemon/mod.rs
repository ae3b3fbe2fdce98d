mod doctor;
mod faults;
mod guard;
mod launchd;
mod lifecycle;
mod mcp;
mod reload;
mod verbs;
