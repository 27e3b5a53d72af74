#!/usr/bin/env bash
# Every table and figure that a study's frozen files have anything for. It loads no model.
# Usage: examples/paper_tables.sh STUDY OUT
set -euo pipefail
study=$1 out=$2

for format in md numbers latex; do
    memreel tables "$study" --table each --format "$format" --out "$out"
done
memreel figures "$study" --out "$out"

# One document with them all, for pdflatex.
cd "$out"
{
    echo '\documentclass{article}\usepackage{booktabs,graphicx}\usepackage[margin=1in]{geometry}'
    echo '\begin{document}'
    for table in *.tex; do
        echo "\\input{$table}\\clearpage"
    done
    echo '\par\raggedright'
    for figure in *.pdf; do
        [ "$figure" = all-in-one.pdf ] || echo "\\includegraphics{{${figure%.pdf}}.pdf}"
    done
    echo '\end{document}'
} > all-in-one.ltx
