"""Rendle et al., "BPR: Bayesian Personalized Ranking from Implicit Feedback", 2009."""

from torch import Tensor, nn

from edgewise.errors import DGLError
from edgewise.ops.arguments import check_tensor


class BPRLoss(nn.Module):
    r"""Asks that each link's score s is higher than those of the pairs that were drawn against it.

    .. math::

        L = \operatorname{mean}(-\log \operatorname{sigmoid}(s^+ - s^-)) + \lambda \|\theta\|^2 / n

    Here θ are the parameters that a call names, and n is the number of links.

    Paper: Rendle et al., "BPR: Bayesian Personalized Ranking from Implicit Feedback", 2009.

    Args:
        lambda_reg: The weight of the penalty on the parameters. Default: 0.0.

    >>> dgl.nn.BPRLoss()(torch.tensor([2.0, 0.0]), torch.tensor([0.0, 0.0]))
    tensor(0.4100)
    """

    def __init__(self, lambda_reg: float = 0.0) -> None:
        super().__init__()
        if not lambda_reg >= 0:
            raise DGLError(f"BPRLoss: lambda_reg must not be negative, but is {lambda_reg}.")
        self.lambda_reg = lambda_reg

    def forward(
        self, positives: Tensor, negatives: Tensor, parameters: Tensor | None = None
    ) -> Tensor:
        """The loss of a batch of links.

        Args:
            positives: (links,). The scores of true links.
            negatives: (links,) or (links, drawn). The scores of other pairs with the same source.
            parameters: What to penalise, usually the learnt vectors of the batch's nodes. The
                default serves only a `lambda_reg` of 0.

        Returns:
            One number.
        """
        check_tensor(positives, "positives", "BPRLoss")
        check_tensor(negatives, "negatives", "BPRLoss")
        if negatives.ndim not in (1, 2) or positives.shape != negatives.shape[:1]:
            raise DGLError(
                "BPRLoss: positives must have the shape (links,) and negatives (links,) or "
                f"(links, drawn), not {tuple(positives.shape)} and {tuple(negatives.shape)}."
            )
        margins = (positives if negatives.ndim == 1 else positives[:, None]) - negatives
        loss = -nn.functional.logsigmoid(margins).mean()
        if self.lambda_reg == 0:
            return loss
        if parameters is None:
            raise DGLError("BPRLoss: with a lambda_reg, give the parameters to penalise.")
        return loss + self.lambda_reg * parameters.square().sum() / positives.shape[0]
