//! The manual's examples, run as a reader would: each page from its top, in a folder of its own.
//!
//! A block that opens with a file's name in a comment is saved as that file. Every Lua block is run, and so is every
//! `clhost` and `cd` line of an `sh` block. A `text` block is what the block before it printed.

use crate::support::{Project, lacks_speed_and_threads, repository};

/// Splits at spaces, so an example cannot quote.
fn run_line(project: &Project, folder: &mut String, line: &str) -> Option<String> {
    match line.split(" #").next()?.split_whitespace().collect::<Vec<_>>()[..] {
        ["cd", into] => *folder += &format!("{into}/"),
        ["clhost", script, ref options @ ..] if options.contains(&"--preview") => {
            let mut running = project.start(&[&[&*format!("{folder}{script}"), "--no-open"], options].concat());
            running.err.until("started in");
            running.press("q");
            assert_eq!((running.exit_code(), running.err.count("error")), (Some(0), 0), "{:?}", running.err.seen);
            return Some(String::new());
        }
        ["clhost", ref args @ ..] => {
            return Some(crate::support::finish(project.command(args).current_dir(project.path(folder))).ok().out);
        }
        _ => {}
    }
    None
}

fn follow(page: &str) {
    if lacks_speed_and_threads() {
        return;
    }
    let text = std::fs::read_to_string(repository(page)).unwrap();
    let (project, mut folder, mut printed) = (Project::new(&[]), String::new(), Vec::new());
    for block in text.split("```").skip(1).step_by(2) {
        let (language, body) = block.split_once('\n').unwrap();
        let comment = body.lines().next().and_then(|line| line.strip_prefix("-- ").or(line.strip_prefix("// ")));
        let name = comment.filter(|name| name.contains('.') && !name.contains(' '));
        let name = name.or((language == "lua").then_some("example.lua"));
        name.inspect(|name| project.write(&format!("{folder}{name}"), body));
        match language {
            "lua" => printed.extend(run_line(&project, &mut folder, &format!("clhost {}", name.unwrap()))),
            "sh" => printed.extend(body.lines().filter_map(|line| run_line(&project, &mut folder, line))),
            "text" => assert_eq!(printed.last().unwrap(), body),
            _ => {}
        }
    }
    assert!(!printed.is_empty(), "{page} has no example to run");
}

macro_rules! pages {
    ($($test:ident: $page:literal),*) => {$(
        #[test]
        fn $test() {
            follow($page);
        }
    )*};
}

pages!(
    readme: "README.md",
    tutorial: "docs/tutorial.md",
    meshes: "docs/meshes.md",
    preview: "docs/preview.md",
    lua_api: "docs/lua-api.md",
    live_editing: "docs/live-editing.md",
    assets: "docs/assets.md",
    variants: "docs/variants.md",
    ordering: "docs/ordering.md",
    testing: "docs/testing.md",
    arrays: "docs/arrays.md",
    standard_library: "docs/standard-library.md"
);

#[test]
fn every_option_is_in_the_manual() {
    let project = Project::new(&[]);
    let manual = ["command-line", "testing"].map(|page| std::fs::read_to_string(format!("docs/{page}.md")).unwrap());
    let help = project.run(&["--help"]).ok().out + &project.run(&["test", "--help"]).ok().out;
    let options =
        help.lines().filter_map(|line| line.trim().split([' ', '[']).next().filter(|word| word.starts_with("--")));
    let missing: Vec<_> = options.filter(|option| !manual.concat().contains(&format!("`{option}"))).collect();
    assert_eq!(missing, [""; 0]);
}

#[test]
fn every_link_between_pages_leads_somewhere() {
    for page in glob::glob("docs/*.md").unwrap().map(Result::unwrap).chain(["README.md".into()]) {
        let text = std::fs::read_to_string(&page).unwrap();
        let prose: String = text.split("```").step_by(2).collect();
        let links = prose.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(target.exists(), "{} links to {link}", page.display());
            let slug = |heading: &str| {
                let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
                words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
            };
            let target = std::fs::read_to_string(target).unwrap_or_default();
            let is_there = target.lines().any(|line| line.starts_with('#') && slug(line) == anchor);
            assert!(anchor.is_empty() || is_there, "{} links to {link}", page.display());
        }
    }
}
