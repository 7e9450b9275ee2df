//! Sets `cfg(corpus)` if `MANGROVE_CORPUS` is set, so that the tests which read third-party traces
//! show as ignored without it, and not as passed.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(corpus)");
    println!("cargo::rerun-if-env-changed=MANGROVE_CORPUS");
    if std::env::var_os("MANGROVE_CORPUS").is_some_and(|folder| !folder.is_empty()) {
        println!("cargo::rustc-cfg=corpus");
    }
}
