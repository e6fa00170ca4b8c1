"""The base of tasks whose answers are not classes: an answer is right when it agrees with its label."""

from abc import abstractmethod

from solvi_engine.core.decision import DecisionTrace
from solvi_engine.core.questions import Option, Question
from solvi_engine.tasks.examples import Example
from solvi_engine.tasks.task import S, Task


class ValueTask(Task[S]):
    """`Answer.agrees` judges here, as it does in spot checks. The classes only group the labels in the report."""

    @property
    def answers(self) -> tuple[Option, ...]:
        return ()

    def truth(self, question: Question, example: Example) -> Option:
        """The example's label for one question, as an answer."""
        return example.label

    @abstractmethod
    def group_of(self, question: Question, truth: Option) -> int:
        """The class under which the report counts a case with this label."""

    def judged(self, question: Question, answer: Option, truth: Option) -> int:
        """The class of the `truth` if the `answer` agrees with it, and otherwise `miss`."""
        return self.group_of(question, truth) if question.answer.agrees(answer, truth) else self.miss

    def class_of(self, answer: Option, trace: DecisionTrace, question: Question, example: Example) -> int:
        return self.judged(question, answer, self.truth(question, example))
