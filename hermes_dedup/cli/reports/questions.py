"""`review`: a question, and the list of them all."""

from collections.abc import Sequence

from hermes_dedup.cli.reports import Context, View, remarks
from hermes_dedup.cli.reports.words import command, count, named, rounded, store_names
from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.doubts import Grade
from hermes_dedup.results import Question, QuestionList

NO_QUESTIONS = "There is nothing to ask."


def introduce(out: Terminal, label: str, question: Question, store: str | None) -> None:
    grade = "Likely copies" if question.grade is Grade.LIKELY else "Unclear"
    tokens = count(rounded(question.tokens), "token")
    cost = f"{count(len(question.rows), 'row')}, about {tokens} in every request"
    out.say(f"{label} {named(out, question)}{f' in {store}' if store else ''}. {grade}: {cost}.", "bold")
    out.say(f"For: {question.for_copy}", indent=2, hang=2)
    out.say(f"Against: {question.against}", indent=2, hang=2)


def _list(out: Terminal, results: Sequence[QuestionList], context: Context) -> None:
    names, _ = store_names([result.path for result in results])
    found = [(question, names[result.path]) for result in results for question in result.questions]
    found.sort(key=lambda entry: (entry[0].grade is not Grade.LIKELY, -entry[0].tokens))
    for question, store in found:
        introduce(out, f"{question.id}:", question, store if len(results) > 1 else None)
    remarks.skipped(out, [session for result in results for session in result.skipped])
    if not found:
        out.say(NO_QUESTIONS, "bold")
        return
    out.say("Nothing was changed. Run this in a terminal to be asked, or answer by id:", "bold")
    out.line("  " + command("review", "--merge", "ID", "--real", "ID", *context.selection))


QUESTIONS = View(
    _list,
    lambda result: count(len(result.questions), "question") if result.questions else None,
    skipped=lambda result: bool(result.skipped),
)
