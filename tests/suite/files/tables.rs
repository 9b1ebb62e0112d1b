//! CSV as spreadsheets, scripts and people write it.

use super::utf16;
use crate::support::{Finished, Project};

const SHOW: &str = r#"
    local function show(value)
      if type(value) ~= "table" then return math.tointeger(value) or value end
      local parts = {}
      for index, item in ipairs(value.id and { value.id, value.at } or value) do parts[index] = show(item) end
      return table.concat(parts, " ")
    end
    local kind = arg[1] ~= "Item" and arg[1] or cl.type(cl.source "typedef struct { int id; float2 at; } Item;", "Item")
    for index = 1, tonumber(arg[2]) do
      local options = load("return {" .. arg[2 + index] .. "}")()
      options.type = kind
      local ok, loaded = pcall(cl.load, index .. ".CSV", options)
      print(ok and table.concat(loaded.shape, "x") .. ": " .. show(loaded:read()) or loaded.message:match "CSV: (.*)")
    end"#;

/// Each file must load as its "SHAPE: NUMBERS", or be refused in those words.
#[track_caller]
fn check<T: AsRef<[u8]>>(ty: &str, cases: &[(T, &str)]) {
    check_with_options(ty, &cases.iter().map(|(text, expected)| (text, "", *expected)).collect::<Vec<_>>());
}

/// The same, with options between each file and its result. A warning follows that after a `!`.
#[track_caller]
fn check_with_options<T: AsRef<[u8]>>(ty: &str, cases: &[(T, &str, &str)]) {
    let (project, count) = (Project::script(SHOW), cases.len().to_string());
    (1..).zip(cases).for_each(|(index, (text, ..))| project.write(&format!("{index}.CSV"), text));
    let args = ["main.lua", "--", ty, &count].into_iter().chain(cases.iter().map(|(_, options, _)| *options));
    let Finished { out, err, .. } = project.run(&args.collect::<Vec<_>>()).ok();
    assert_eq!(out.lines().count(), cases.len());
    let mut wrong = Vec::new();
    for (index, ((text, options, expected), result)) in (1..).zip(cases.iter().zip(out.lines())) {
        let warnings = err.lines().filter_map(|line| Some(line.split_once(&format!(" {index}.CSV: "))?.1));
        let actual = [result].into_iter().chain(warnings).collect::<Vec<_>>().join(" ! ");
        if actual != *expected {
            wrong.push((String::from_utf8_lossy(text.as_ref()), options, actual));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn every_form_gives_the_clean_files_numbers() {
    let texts = [
        "1.5,-2\n3,4000",
        "x,y\r\n1.5,-2\r\n3,4000\r\n",
        "x,y\r1.5,-2\r3,4000\r",
        "\u{feff}1.5,-2\n3,4000\n",
        "Survey; 2nd, final\n\nx,y\nm,kg\n1.5,-2\n\n,\n3,4000\n\n\n",
        "Year,2024\nx,y\n1.5,-2\n3,4000\n",
        "x;y\n1,5;-2\n3;4000\n",
        "x;y\n1,5;\u{2212}2\n3;4.000\n",
        "x;y\n1,500;-2\n3;4\u{a0}000,00\n",
        "x;y\n1.5;-2\n3;4'000\n",
        "x\ty\n1,5\t-2\n3\t4 000\n",
        "x\ty\n1.5\t-2\n3\t4,000\n",
        "\"x, east\",\"y\nnorth\"\n\"1.5\",\"-2\"\n\"3\",\"4,000.00\"\n",
        "\"1,5\",-2\n3,4000\n",
        "15e-1,-.2E+01\n+3.,4e3\n",
        "1,5E+00;-2\n3;4,0e3\n",
        " 1.5 , -2 \n 3 , 4000 \n",
        "# x y\n1.500e+00   -2.000e+00\n# 2 rows, all told\n  3.000e+00 4.000e+03\n",
        "1.5|-2\n3|4000\n",
        "sep=;\n1,5;-2\n3;4000\n",
        ",x,y,,\n,1.5,-2,,\n,3,4000,,\n",
    ];
    let mut files: Vec<_> = texts.map(|text| text.as_bytes().to_vec()).into();
    files.push(b"h\xf6he,\xb0C\n1.5,-2\n3,4000".into());
    files.extend([u16::to_le_bytes, u16::to_be_bytes].map(|unit| utf16("x\ty\r\n1.5\t-2\r\n3\t4000\r\n", unit)));
    check("float", &files.into_iter().map(|file| (file, "2x2: 1.5 -2 3 4000")).collect::<Vec<_>>());
}

#[test]
fn what_is_ambiguous_or_missing_is_refused_with_its_row() {
    check(
        "float",
        &[
            ("x,y\r\n\r\n1,2\r\n\r\n3,\r\n", "row 5, column 2: the cell is empty"),
            ("1,,3\n4,5,6\n", "row 1, column 2: the cell is empty"),
            ("x,y,z\n1,2,\n4,5,\n", "row 2, column 3: the cell is empty"),
            ("1,2\r3\r4,5", "row 2 has 1 cell, but the rows above have 2"),
            ("1,2\n3,4,5\n", "row 2 has 3 cells, but the rows above have 2"),
            ("x,y\n1,two\n3,4\n", "row 2, column 2: \"two\" is not a number"),
            (
                "height\n#N/A\n3\n",
                "row 2, column 1: \"#N/A\" is not a number; if the row holds titles or units, give skip = 2",
            ),
            (
                "name,x\nAda,1\nBo,2\n",
                "row 2, column 1: \"Ada\" is not a number; the column has no numbers, so choose the others with columns",
            ),
            (
                "1,2\nTotal,2\n",
                "row 2, column 1: \"Total\" is not a number; if the row is a total or a footnote, give skip_last = 1",
            ),
            ("1\t2\n3\t1,234\n", "row 2, column 2: \"1,234\" is ambiguous; write 1234 or 1,2340"),
            ("1;2\n3;1.234\n", "row 2, column 2: \"1.234\" is ambiguous; write 1234 or 1.2340"),
            ("height\n1,5\n2,25\n", "row 2: \"1,5\" could be one number or two"),
            ("1,5\n2,05\n", "row 2: \"2,05\" could be one number or two"),
            ("1,5\n2,25\n", "2x2: 1 5 2 25"),
            ("sep=;\nheight\n1,5\n2,25\n", "2: 1.5 2.25"),
            ("sep=,\nTitle\n1,5\n2,25\n", "2x2: 1 5 2 25"),
            ("some\nwords\n", "it has no row of numbers"),
            ("x\n\"\"\n2\n", "row 2, column 1: the cell is empty; if the row holds titles or units, give skip = 2"),
            (
                "x\nabout 1\n2\n",
                "row 2, column 1: \"about 1\" is not a number; if the row holds titles or units, give skip = 2",
            ),
            ("1,two\n# note\n3,4\n", "row 1, column 2: \"two\" is not a number"),
            ("", "the file is empty"),
            ("x,y\n", "0: "),
            ("TRUE\nfalse\n", "2: 1 0"),
        ],
    );
}

#[test]
fn no_row_is_dropped_or_added_in_silence_and_an_option_settles_each_doubt() {
    let (tagged, totalled) = ("name,x,y\ngate,1,2\n#2 door,3,4\n", "name,x,y\noak,1,2\nash,3,4\nSum,4,6\n");
    let hash =
        "row 3 looks like data, and is skipped for its #; comments = false reads it, and comments = true does not";
    let total = "looks like a total, and is read as data; skip_last = 1 leaves it out, and skip_last = 0 does not";
    check_with_options(
        "float2",
        &[
            (tagged, "", &format!("1: 1 2 ! {hash}")),
            (tagged, "comments = false", "2: 1 2 3 4"),
            (tagged, "comments = true", "1: 1 2"),
            (totalled, "", &format!("3: 1 2 3 4 4 6 ! row 4 {total}")),
            (&totalled.replace("Sum", "Всего"), "", &format!("3: 1 2 3 4 4 6 ! row 4 {total}")),
            (totalled, "skip_last = 1", "2: 1 2 3 4"),
            (totalled, "skip_last = 0", "3: 1 2 3 4 4 6"),
            (totalled, "columns = { 'y', 2 }, skip_last = 1", "2: 2 1 4 3"),
        ],
    );
    let (percent, noted, indexed) = ("a,b\n10%,90%\n1,2\n", "x,y,note\n1,2,ok\n3,4,a; b\n", ",0,1\n0,5,6\n1,7,8\n");
    let (years, units) = ("depth,2020\n1,2\n", "x,y\n-,-\n1,2\n");
    let figures =
        "row 2 has figures that are not plain numbers, and is skipped as a title; if it is one, give skip = 2";
    let separator = r#"its last row has the separator ";", but its rows are alike only with ","; give separator = ",""#;
    let index = r#"row 1, column 1: the cell is empty; if it is a header above numbered rows, give skip = 1 and columns = "2..""#;
    let counts = r#"column 1 has no title and counts the rows, and is read as data; columns = "2.." leaves it out"#;
    let titles = "is not a number; if the row holds titles or units, give skip =";
    check_with_options(
        "float",
        &[
            (percent, "", &format!("2x1: 1 2 ! {figures}")),
            (percent, "skip = 2", "2x1: 1 2"),
            (noted, "", separator),
            (noted, "separator = ',', columns = '1..2'", "2x2: 1 2 3 4"),
            (indexed, "", index),
            (indexed, "skip = 1, columns = '2..'", "2x2: 5 6 7 8"),
            (",a,b\n0,5,6\n1,7,8\n", "", &format!("3x2: 0 5 6 1 7 8 ! {counts}")),
            (years, "", &format!("row 1, column 1: \"depth\" {titles} 1")),
            (years, "skip = 1", "2x1: 1 2"),
            (years, "skip = 1, columns = '2020'", "it has 2 columns, and so no column 2020"),
            (years, "skip = 1, columns = { '2020' }", "1: 2"),
            (units, "", &format!("row 2, column 1: \"-\" {titles} 2")),
            (units, "skip = 2, columns = 'y'", "1: 2"),
            (units, "skip = 2, columns = 'z'", "its header has no column 'z'; it has x, y"),
            ("1,5\n2,25\n", "separator = 'semicolon'", "2: 1.5 2.25"),
        ],
    );
}

#[test]
fn integers_are_exact_and_structs_go_by_their_header() {
    check(
        "ulong",
        &[
            ("9007199254740993\n1e3\n18446744073709551615", "3: 9007199254740993 1000 -1"),
            ("-1", "row 1, column 1: -1 does not fit ulong"),
            ("1\n2.5", "row 2, column 1: 2.5 is not a whole number, as ulong needs"),
        ],
    );
    check(
        "Item",
        &[
            ("7,1,2\n", "1: 7 1 2"),
            ("number,east,north\n7,1,2\n", "1: 7 1 2"),
            ("at.y,ID,at.x\nm,,m\n2,7,1\n", "1: 7 1 2"),
            ("name,id,at.x,at.y,note\nAda,7,1,2,\nBo,8,3,4,\"a; b\"\n", "2: 7 1 2 8 3 4"),
            ("at.y,idd,at.x\n2,7,1\n", "its header has no column 'id'; did you mean 'idd'?"),
            ("7,1\n", "it has 2 columns, but Item has 3 numbers"),
        ],
    );
}

#[test]
fn what_is_written_reads_back_bit_for_bit() {
    let project = Project::script(
        r#"for _, kind in ipairs { "char", "ulong", "long", "half", "float", "double" } do
             local words = {}
             -- Without the exponent's top bit, so that none is a NaN.
             for index = 1, 600 do words[index] = math.random(0) & ~0x4000400040004000 end
             local random = cl.upload("long", words):as(kind)
             random = random:as(kind, { 6, #random // 6 })
             for _, name in ipairs { "a.csv", "a.tsv" } do
               cl.save(name, random)
               assert(cl.load(name, { type = kind }):read_bytes() == random:read_bytes(), kind)
             end
           end
           cl.save("a.csv", cl.upload("float", { -0.0, 1 / 0, 0 / 0, 1e-40 }))
           cl.save("a.json", cl.upload("ulong2", { { -1, 1 } }))
           cl.save("b.json", cl.upload("float", { 0.1, 0 / 0 }))
           cl.save("b.csv", cl.load "a.csv")"#,
    );
    project.output();
    let json: serde_json::Value = serde_json::from_str(&project.read("a.json")).unwrap();
    assert_eq!(json, serde_json::json!([[u64::MAX, 1]]));
    assert_eq!(project.read("b.json").replace([' ', '\n'], ""), r#"[0.1,"NaN"]"#);
    assert_eq!(project.read("b.csv"), "-0.0\ninf\nNaN\n1e-40\n");
}
