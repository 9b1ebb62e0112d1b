//! A random script, as lines that are drawn from lists. Each `$` in a line is a small number that an edit can change.

use crate::support::Project;

/// What the stages can reach. `...` is "plain" in the run that is compared with.
const WORLD: &[&str] = &[
    "if ... == 'plain' then cl.stage = function(_, body, ...) return body(...) end end",
    "cl.param('gain', 0)",
    "local show, spoil = table.unpack(require 'support')",
    "local kernels = cl.source 'kernel void set(global int *a, global int *b, int x, int y) { a[0] = x; b[0] = y; }'",
    "local small, other = cl.upload('int', { $, 5, 6, 7 }), cl.upload('int', { $, 5, 6, 7 })",
    "local function make_large() local a, b = cl.buffer('int', (1 << 24) + 1, { zero = false }), \
     cl.buffer('int', (1 << 24) + 1, { zero = false }); kernels.set(1, a, b, $, 3 + $); return a, b end",
    "local settings, count, last = { value = $, nested = { value = $ } }, 0",
    "local alias = $ == 0 and settings.nested or { value = settings.nested.value }",
    "local proxy = setmetatable({}, { __index = function() return $ end })",
    "local sparse = {} for i = 1, 3 do sparse[8 * ((i + $) % 3)] = true end",
    "local function helper() return $ end",
    "GLOBAL = $",
    "getmetatable('').__mod = function(text, number) return #text + number * $ end",
    "debug.setmetatable(true, { __len = function() return $ end })",
    "function string.extra() return $ end",
    "local calls = { count = 0 } local tally = cl.native(function() calls.count = calls.count + 1 return calls.count end)",
    "local draw = cl.native(function() return math.random(1000) end)",
    "local add = cl.native(function(view) view[0] = view[0] + $ end)",
    "local log = {}",
];

/// Numbers that a stage may look at. `input` is its argument, a buffer.
const READS: &[&str] = &[
    "$",
    "settings.value",
    "settings.nested.value",
    "count",
    "proxy.anything",
    "next(sparse)",
    "helper()",
    "GLOBAL",
    "'%d' % 1",
    "#true",
    "('x'):extra()",
    "input:get(0)",
    "input:get(0)",
    "input:slice(0, 1):clone():get(0)",
    "other:slice(1):get(0)",
    "math.random(1000)",
    "(function() local drawn = math.random(1000) math.randomseed($ // 2) return drawn end)()",
    "math.random(1000) + 7 * require('second').value",
    "require('first').value + 7 * require('second').value + 49 * require('first').value",
    "require('third').value + 7 * GLOBAL",
    "cl.param('gain', 0)",
    "cl.load('data.csv', { type = 'int' }):get(0)",
    "cl.info(cl.program 'header.cl').source:match 'LEVEL (%d)' + 0",
    "require('first').value",
    "require('second').value",
    "require('third').value",
    "require('third').get()",
    "tally():result()",
    "draw:invoke()",
    "(function() local copy = other:clone() add(copy) return copy:get(0) end)()",
    "cl.stage('inner', function(buffer) return buffer:get(0) + require('second').value + $ end, input)",
    "cl.stage('inner', math.random, 1000)",
    "select(2, pcall(function() error 'here' end)):match ':(%d+):' + 0",
    "(function() cl.finish() return count end)()",
    "(function() local old = alias.value alias.value = 9 local seen = settings.nested.value alias.value = old return seen end)()",
];

/// What a stage, or the script between its stages, may do.
const CHANGES: &[&str] = &[
    "count = count + 1",
    "settings.value = $",
    "settings.nested = { value = settings.nested.value }",
    "alias.value = $",
    "GLOBAL = $",
    "math.random()",
    "math.randomseed($)",
    "math.randomseed(0)",
    "require('first').value = $",
    "require 'second'",
    "require 'third'",
    "tally()",
    "other:slice(1, 1):fill($)",
    "small:map(function(view) view[0] = $ end)",
    "add(small)",
    "kernels.set(1, small, other, $, $)",
    "small:fill(1):on_complete(function() small:fill(2 + $) count = count + 1 end)",
    "cl.finish()",
    "\n",
];

/// How a stage may end. `sum` stands for all that it has looked at.
const RETURNS: &[&str] = &[
    "sum",
    "sum",
    "sum, nil, 'text'",
    "{ sum, 2, nil, 4 }",
    "{ [16] = sum, [8] = 1, [0] = 2 }",
    "{ total = sum, list = { 1, sum } }",
    "cl.upload('int', { sum, 1 })",
    "(function() local made = cl.upload('int', { 1, sum }) return { made:slice(1), made } end)()",
    "sum, input",
    "input:slice(0, 1), sum",
    "{ settings.nested, sum }",
    "require 'first', sum",
];

const ARGUMENTS: &[&str] =
    &["small", "small, other", "other", "small:slice(0, 2)", "other:slice(1)", "cl.upload('int', { $ })"];
/// Both are past the size at which a buffer's version stands for its contents, and one launch writes both.
const LARGE_ARGUMENTS: &[&str] = &["large", "larger", "large, larger"];
const LARGE: &[&str] = &["local large, larger = make_large()", "local large, larger = cl.stage('large', make_large)"];

/// What the file of a module may do before it returns. Each may require only those before it.
const MODULE_LINES: &[&str] = &[
    "value = value + $",
    "value = value + $",
    "value = value + GLOBAL",
    "value = value + cl.param('gain', 0)",
    "value = value + math.random(1000)",
    "GLOBAL = $",
    "value = value + require('EARLIER').value",
    "require('EARLIER').value = $",
];
const MODULE_ENDS: &[&str] = &[
    "return { value = value, get = function() return GLOBAL + $ end }",
    "return { value = value, get = function() value = value + 1 return value end }",
];
const MODULES: [&str; 3] = ["first", "second", "third"];

/// Functions that are no part of any stage.
const SUPPORT: &str = r##"
    local function show(value, ...)
      local text = tostring(value)
      if type(value) == "userdata" then
        text = text .. value:get(0)
      elseif type(value) == "function" then
        text = "function"
      elseif type(value) == "table" then
        local parts, has_names = {}, false
        for key, item in pairs(value) do
          parts[#parts + 1], has_names = key .. "=" .. show(item), has_names or type(key) == "string"
        end
        if has_names then table.sort(parts) end
        text = #value .. "{" .. table.concat(parts, ",") .. "}"
      end
      return select("#", ...) > 0 and text .. " " .. show(...) or text
    end
    local function spoil(value)
      if type(value) == "userdata" and #value < 100 then
        value:set(0, 77)
      elseif type(value) == "table" then
        spoil(value[1])
        value.value = 78
      end
    end
    return { show, spoil }
"##;

const ENDING: &str = "cl.finish()
    log[#log + 1] = show(settings, alias, count, GLOBAL, small:read(), other:read(), math.random(1000), tally():result())
    log[#log + 1] = show(package.loaded.first, package.loaded.second, package.loaded.third)
    cl.output('log', log)
";

const STAGES: usize = 3;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// The line of the world at this index.
    World(usize),
    Large,
    StageLine,
    Return,
    Statement,
    ModuleLine,
    ModuleEnd,
    Number,
}

struct Line {
    template: String,
    numbers: [u8; 4],
}

/// Lines of one kind that stand together.
struct Block {
    kind: Kind,
    lines: Vec<Line>,
}

pub struct Script {
    random: fastrand::Rng,
    has_large_buffers: bool,
    blocks: Vec<Block>,
}

impl Script {
    pub fn new(seed: u64) -> Self {
        let mut this =
            Self { random: fastrand::Rng::with_seed(seed), has_large_buffers: seed % 5 == 1, blocks: Vec::new() };
        let mut plan: Vec<_> = (0..WORLD.len()).map(|index| (Kind::World(index), 1)).collect();
        plan.push((Kind::Large, 1));
        for _ in 0..STAGES {
            plan.extend([(Kind::StageLine, this.random.usize(1..4)), (Kind::Return, 1)]);
        }
        plan.push((Kind::Statement, this.random.usize(6..14)));
        for _ in MODULES {
            plan.extend([(Kind::ModuleLine, this.random.usize(1..3)), (Kind::ModuleEnd, 1)]);
        }
        plan.extend([(Kind::Number, 1); 2]);
        for (kind, count) in plan {
            let lines = (0..count).map(|_| this.draw(kind)).collect();
            this.blocks.push(Block { kind, lines });
        }
        this
    }

    pub fn roll(&mut self, sides: usize) -> usize {
        self.random.usize(..sides)
    }

    fn pick(&mut self, templates: &[&str]) -> String {
        templates[self.roll(templates.len())].into()
    }

    fn draw(&mut self, kind: Kind) -> Line {
        let template = match kind {
            Kind::World(index) => WORLD[index].into(),
            Kind::Large if self.has_large_buffers => self.pick(LARGE),
            Kind::Large => String::new(),
            Kind::StageLine if self.roll(5) == 0 => self.pick(CHANGES),
            Kind::StageLine if self.roll(5) == 0 => "sum = sum + input:get(0)".into(),
            Kind::StageLine => format!("sum = (sum * 31 + ({})) % 100003", self.pick(READS)),
            Kind::Return => format!("return {}", self.pick(RETURNS)),
            Kind::Statement => self.statement(),
            Kind::ModuleLine => self.pick(MODULE_LINES),
            Kind::ModuleEnd => self.pick(MODULE_ENDS),
            Kind::Number => "$".into(),
        };
        Line { template, numbers: [(); 4].map(|()| self.random.u8(..3)) }
    }

    fn statement(&mut self) -> String {
        match self.roll(10) {
            0..3 => self.pick(CHANGES),
            3 => "spoil(last)".into(),
            _ => {
                let is_large = self.has_large_buffers && self.roll(3) > 0;
                let (stage, arguments) =
                    (self.roll(STAGES), self.pick(if is_large { LARGE_ARGUMENTS } else { ARGUMENTS }));
                format!(
                    "for _, argument in ipairs {{ {arguments} }} do \
                     local results = table.pack(cl.stage('stage{stage}', stage{stage}, argument)) \
                     last, log[#log + 1] = results[1], show(table.unpack(results, 1, results.n)) end"
                )
            }
        }
    }

    /// Changes one to three lines. Mostly only their numbers change, so that many stages can be spared.
    pub fn edit(&mut self) {
        for _ in 0..=self.roll(3) {
            let is_world = self.roll(3) == 0;
            let block =
                if is_world { self.roll(WORLD.len()) } else { self.random.usize(WORLD.len()..self.blocks.len()) };
            let (kind, length) = (self.blocks[block].kind, self.blocks[block].lines.len());
            let (line, index, how) = (self.draw(kind), self.roll(length), self.roll(8));
            let (lines, is_list) =
                (&mut self.blocks[block].lines, matches!(kind, Kind::StageLine | Kind::Statement | Kind::ModuleLine));
            match how {
                0 if is_list => lines.insert(index, line),
                1 if is_list && length > 1 => _ = lines.remove(index),
                2 | 3 => lines[index] = line,
                _ => lines[index].numbers = line.numbers,
            }
        }
    }

    fn files(&self) -> Vec<(String, String)> {
        let fill = |line: &Line| {
            line.numbers.iter().fold(line.template.clone(), |text, number| text.replacen('$', &number.to_string(), 1))
        };
        let mut blocks = self.blocks.iter().map(|block| block.lines.iter().map(fill).collect::<Vec<_>>().join(";\n"));
        let mut next = || blocks.next().unwrap();
        let mut main: String = (0..=WORLD.len()).map(|_| next() + ";\n").collect();
        for stage in 0..STAGES {
            main += &format!("local function stage{stage}(input)\nlocal sum = 1;\n{};\n{}\nend\n", next(), next());
        }
        let mut files = vec![("main.lua".into(), format!("{main}{};\n{ENDING}", next()))];
        for (earlier, name) in ["support"].iter().chain(&MODULES).zip(MODULES) {
            let lines = next().replace(
                "require('EARLIER').value",
                &match *earlier {
                    "support" => "settings.value".into(),
                    earlier => format!("require('{earlier}').value"),
                },
            );
            files.push((
                format!("{name}.lua"),
                format!("local value, settings = 0, {{ value = 1 }}\n{lines};\n{}", next()),
            ));
        }
        files.push(("data.csv".into(), format!("{}\n5\n", next())));
        files.push(("level.h".into(), format!("#define LEVEL {}", next())));
        files
    }

    pub fn write(&self, project: &Project) {
        project.write("support.lua", SUPPORT);
        project.write("header.cl", "#include \"level.h\"\nkernel void level(global int *out) { out[0] = LEVEL; }");
        for (name, text) in self.files() {
            project.write(&name, text);
        }
    }

    pub fn listing(&self) -> String {
        self.files().iter().map(|(name, text)| format!("-- {name}\n{text}\n")).collect()
    }
}
