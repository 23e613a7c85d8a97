"""What the results of one data set have in common."""

from abc import abstractmethod

from dif_anchor.presentation import document


class Summarised(document.Summarised):
    @abstractmethod
    def to_json(self) -> str: ...
