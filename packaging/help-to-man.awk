# Turns what --help or --schema prints into the body of a manual page.

function escaped(text) {
	gsub(/\\/, "\\e", text)
	gsub(/-/, "\\-", text)
	while (sub(/`/, "\\fB", text))
		sub(/`/, "\\fR", text)
	return text ~ /^[.']/ ? "\\&" text : text
}

# Options are bold, and what stands for a value is in italics.
function styled(text,    out, word) {
	while (match(text, /-*[A-Za-z][-A-Za-z]*/)) {
		word = substr(text, RSTART, RLENGTH)
		out = out escaped(substr(text, 1, RSTART - 1))
		text = substr(text, RSTART + RLENGTH)
		out = out (word ~ /^[A-Z]/ ? "\\fI" : "\\fB") escaped(word) "\\fR"
	}
	return out escaped(text)
}

function item(term, meaning) {
	print ".TP\n" term
	sub(/^ +/, "", meaning)
	if (meaning != "")
		print escaped(meaning)
}

function enter(name) {
	if (section != name)
		print ".SH \"" (section = name) "\""
}

/^$/ && section == "EXIT STATUS" { after_status = 1 }
/^$/ { next }

/^# / { enter("DESCRIPTION"); next }
/^## / { enter("TABLES"); print ".SS " escaped($2); next }
/^\| `/ {
	split(substr($0, 3, length($0) - 4), cells, / \| /)
	item(escaped(cells[1] " (" cells[2] ")"), cells[3])
}
/^\|/ { next }

sub(/^Usage: /, "") { enter("SYNOPSIS"); print styled($0); next }
section == "SYNOPSIS" && sub(/^ +/, "") { print ".br\n" styled($0); next }
section == "SYNOPSIS" { enter("DESCRIPTION") }

match($0, /^  (    |-[a-z], )?--?[a-z][-a-z]*(\[=[^]]*\])?( [A-Z][^ a-z]*( |$))?/) {
	term = substr($0, 1, RLENGTH)
	meaning = substr($0, RLENGTH + 1)
	gsub(/^ +| +$/, "", term)
	enter("OPTIONS")
	item(styled(term), meaning)
	next
}
sub(/^Exit status: /, "") { enter("EXIT STATUS") }
after_status { enter("NAMED QUERIES") }
/^Named queries/ { next }
section == "NAMED QUERIES" && /^  [^ ]/ { item(styled($1), substr($0, length($1) + 3)); next }
section == "OPTIONS" && /^[A-Z].*:$/ { print ".PP\n" escaped($0); next }
/^ +[A-Z][a-z ]/ { print ".br" }
{ sub(/^ +/, ""); print escaped($0) }
