# Turns the options of a --help into scdoc's paragraphs.
s/[\\*_]/\\&/g
s/^ +((-., )?--[a-z-]+)( [A-Z]+)? +(.*)/*\1*\3\n\t\4\n/p
