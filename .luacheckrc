std = "lua54"
max_line_length = 120
exclude_files = { "tests/released" }
-- Declarations have parameters and no bodies.
files["stdlib/annotations"] = { globals = { "cl" }, unused_args = false }
