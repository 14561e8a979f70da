# Writes the C++ blocks of one Markdown page as programs named `prefix`*.cpp. A block with a main() is a program
# of its own; the others follow one another in one main(). A block fenced as "cpp no-run" is only compiled.

/^ *```cpp/ {
  inside = 1
  runs = $0 !~ /no-run/
  includes = ""
  code = "#line " (FNR + 1) " \"" FILENAME "\"\n"
  next
}

inside && /^ *```/ {
  inside = 0
  if (code ~ /int main/) {
    printf "%s%s", includes, code > (prefix "_" ++programs (runs ? "" : "_no_run") ".cpp")
  } else {
    body_includes = body_includes includes
    body = body (runs ? code : "if (false) {\n" code "}\n")
  }
}

inside && /^#include/ { includes = includes $0 "\n"; $0 = "" }
inside { code = code $0 "\n" }

END {
  if (body != "") {
    printf "#include <gradus/gradus.hpp>\n#include <iostream>\n%susing namespace gradus;\nint main() {\n%s}\n",
           body_includes, body > (prefix ".cpp")
  }
}
