fn main() -> std::process::ExitCode {
    keelhold::run()
}
