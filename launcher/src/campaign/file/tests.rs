use super::*;

const FILE: &str = r#"run = [
    "put-bw -e 1K --window 4",
    "atomic-lat",
]
[[config]]
name = "a"
[[config]]
name = "b"
args = "--window 8"
env = { N = 3, TEXT = "$(id) *" }
launcher = "mpirun -x 'A=$HOME b'"
"#;

fn parsed(text: &str) -> Result<Campaign, Usage> {
    let campaign = Campaign::from_text(Path::new("c.toml"), text, &|launch| {
        launch.inventory = Some(crate::made_up::inventory());
        Ok(())
    });
    campaign.map_err(|error| error.downcast().unwrap())
}

#[test]
fn a_configuration_overrides_the_run_line_and_nothing_is_expanded() {
    let Campaign { launches: 10, configurations, .. } = parsed(FILE).unwrap() else { panic!() };
    let [a, b] = [0, 1].map(|index| &configurations[index].commands[0]);
    assert_eq!((a.request.window, b.request.window), (Some(4), Some(8)));
    assert!(a.env.is_empty() && a.launcher.is_none());
    assert_eq!(Vec::from_iter(b.env.values()), ["3", "$(id) *"]);
    assert_eq!(b.launcher.as_deref().unwrap(), ["mpirun", "-x", "A=$HOME b"]);
}

#[test]
fn a_configurations_param_overrides_the_run_lines() {
    let file = "run = ['strided-put --param stride=64']
            config = [{ name = 'a' }, { name = 'b', args = '--param stride=4K' }]";
    let configurations = parsed(file).unwrap().configurations;
    let strides = configurations.iter().map(|c| &c.commands[0].request.params["stride"]);
    assert_eq!(Vec::from_iter(strides), ["64", "4K"]);
}

#[test]
fn no_break_spaces_are_spaces() {
    let campaign = parsed(&FILE.replace(' ', "\u{a0}")).unwrap();
    assert_eq!(campaign.configurations[1].commands[0].request.window, Some(8));
}

#[test]
fn each_fault_is_refused_with_its_line() {
    for (good, bad, line, words) in [
        ("args =", "arguments =", 9, "unknown field `arguments`"),
        ("run =", "lunches = 3\nrun =", 1, "unknown field `lunches`"),
        ("run =", "launches = 0\nrun =", 1, "launches must be"),
        ("run =", "launches = '3'\nrun =", 1, "without quotes"),
        ("run =", "```toml\nrun =", 1, "Markdown fence"),
        ("\"b\"", "“b”", 8, "curly quotes"),
        ("\"b\"", "\"a \"", 8, "repeated from line 6"),
        ("\"b\"", "\"\"", 8, "empty"),
        ("atomic-lat", "atomic-late", 3, "no benchmark \"atomic-late\""),
        ("--window 8", "--param stride=64", 9, "no --param"),
        ("--window 4", "--param stride", 2, "KEY=VALUE"),
        ("-e 1K", "-e 1X", 2, "1X"),
        ("--window 8", "-b 2K", 9, "with the run on line 2"),
        ("--window 8", "--output=x", 9, "--output has no place"),
        ("b'\"", "b\"", 11, "quote"),
        ("N = 3", "N = true", 10, "in quotes"),
        ("N = 3", "'N=' = 3", 10, "cannot be set"),
        ("launcher =", "worker =", 11, "no worker at"),
    ] {
        let Err(Usage(message)) = parsed(&FILE.replace(good, bad)) else { panic!("{bad}") };
        let at = format!("line {line}");
        assert!(message[..45.min(message.len())].contains(&at), "{bad}: {message}");
        assert!(message.contains(words), "{bad}: {message}");
    }
}

#[test]
fn the_shipped_examples_are_valid() {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/examples");
    for name in ["ucx-shared-memory-vs-tcp", "openmpi-vs-mpich", "nvshmem-vs-cuda-ipc"] {
        let text = std::fs::read_to_string(examples.join(name).with_extension("toml")).unwrap();
        // The workers for two MPIs are for the reader to build.
        let campaign = parsed(&text.replace("\nworker =", "\n# worker ="));
        assert_eq!(campaign.unwrap().configurations.len(), 2, "{name}");
    }
    let matrix = std::fs::read_to_string(examples.join("ucx-tuning.toml")).unwrap();
    assert_eq!(names(&matrix.replace("send-bw", "put-bw")).len(), 12);
    let matrix = std::fs::read_to_string(examples.join("ucx-path-and-window.toml")).unwrap();
    assert_eq!(names(&matrix).len(), 4);
}

const MATRIX: &str = r#"run = ["put-bw --sizes 64"]
[matrix]
args = ["--window 16", "--window 256"]
env.UCX_RNDV_THRESH = ["", "8k", 32]
env.UCX_TLS = ["tcp"]
"#;

fn names(text: &str) -> Vec<String> {
    parsed(text).unwrap().configurations.into_iter().map(|one| one.name).collect()
}

#[test]
fn a_matrix_is_its_product_and_each_name_says_what_varies() {
    let Campaign { configurations, screens: true, .. } = parsed(MATRIX).unwrap() else { panic!() };
    let of_16 = ["--window 16", "UCX_RNDV_THRESH=8k --window 16", "UCX_RNDV_THRESH=32 --window 16"];
    assert_eq!(names(MATRIX)[..3], of_16);
    let [unset, set] = [3, 4].map(|index| &configurations[index].commands[0]);
    assert_eq!((configurations.len(), unset.request.window), (6, Some(256)));
    assert_eq!((unset.env.len(), &*set.env["UCX_RNDV_THRESH"]), (1, "8k"));
    let command = "linkgauge run put-bw --sizes 64 --window 256";
    let paste = ["export UCX_RNDV_THRESH=8k", "export UCX_TLS=tcp", command];
    assert_eq!(configurations[4].recipe.paste, paste);
    assert!(!parsed(&format!("screen = false\n{MATRIX}")).unwrap().screens);
    assert!(!parsed(FILE).unwrap().screens);
}

#[test]
fn named_configurations_come_before_the_matrix_and_flags_may_vary_apart() {
    let text = "run = ['put-bw']
        matrix.args.window = ['', '--window 2']
        matrix.args.direction = ['', '--bidir']
        [[config]]
        name = 'today'";
    assert_eq!(names(text), ["today", "default", "--window 2", "--bidir", "--bidir --window 2"]);
}

#[test]
fn a_matrix_shows_no_secret_and_its_lines_reach_a_shell_as_text() {
    let text = "run = ['put-bw']
        matrix.env.API_TOKEN = ['hunter2', 'hunter3']
        matrix.env.'A;B' = ['x;y']";
    let Campaign { configurations, matrix, .. } = parsed(text).unwrap();
    let recipe = &configurations[1].recipe;
    assert!(!format!("{:?} {matrix:?} {recipe:?}", names(text)).contains("hunter"));
    assert_eq!(configurations[1].commands[0].env["API_TOKEN"], "hunter3");
    assert_eq!(recipe.paste[0], "export 'A;B'='x;y'");
}

#[test]
fn a_faulty_or_endless_matrix_is_refused() {
    let wide: String = (0..70).map(|n| format!("env.V{n} = [0, 1]\n")).collect();
    for (good, bad, words) in [
        ("[\"tcp\"]", "\"tcp\"", "line 5: in [matrix], UCX_TLS must be a list"),
        ("[\"tcp\"]", "[]", "UCX_TLS has no value"),
        ("32]", "\"8k\"]", "line 4: in [matrix], UCX_RNDV_THRESH has a value twice"),
        ("32]", "1.5]", "in quotes"),
        ("256", "0", "line 3: --window must be"),
        ("args =", "flags =", "unknown field `flags`"),
        ("env.UCX_TLS", &format!("{wide}env.UCX_TLS"), "The limit is 256 configurations"),
        ("64\"", "64 --budget 3600\"", "6 configurations, which would take about 3 days"),
        ("run =", "max_hours = 0.01\nrun =", "The limit is 0.01 hours"),
    ] {
        let Err(Usage(message)) = parsed(&MATRIX.replace(good, bad)) else { panic!("{bad}") };
        assert!(message.contains(words), "{bad}: {message}");
    }
    let patient = format!("max_hours = 100\n{}", MATRIX.replace("64\"", "64 --budget 3600\""));
    assert_eq!(names(&patient).len(), 6);
}
