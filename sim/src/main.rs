//! The simulator: whole clusters of real nodes and real clients in one thread, under faults, with
//! every choice following from one seed. Run it with `cargo sim`; `docs/testing.md` is its manual.

#[cfg(madsim)]
mod cluster;
#[cfg(madsim)]
mod failure;
#[cfg(madsim)]
mod hardware;
#[cfg(madsim)]
mod replicas;
#[cfg(madsim)]
mod run;
#[cfg(madsim)]
mod runner;
#[cfg(madsim)]
mod scenario;
#[cfg(madsim)]
mod shape;
#[cfg(madsim)]
mod timeline;
#[cfg(madsim)]
mod trial;
#[cfg(madsim)]
mod wires;

#[cfg(madsim)]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[cfg(madsim)]
fn main() -> std::process::ExitCode {
    runner::main()
}

#[cfg(not(madsim))]
fn main() -> std::process::ExitCode {
    eprintln!(
        "error: this is not a simulator build; run `cargo sim` from the workspace root, with RUSTFLAGS unset"
    );
    std::process::ExitCode::FAILURE
}
