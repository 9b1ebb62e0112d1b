std = "lua54"
max_line_length = 120
exclude_files = { "tests/released" }
files["examples/love"] = { std = "luajit+love" }
-- Declarations have parameters and no bodies.
files["stdlib/annotations"] = { globals = { "cl" }, unused_args = false }
