"""The CNN's convolutions followed by an LSTM."""

from torch import Tensor, nn

from roomacoustics.networks.cnn import ConvolutionStack


class RecurrentNetwork(nn.Module):
    """(batch, rows, frames) to (batch, width), for any number of frames from `min_frames`."""

    def __init__(self, rows: int = 30, frames: int = 1997, hidden: int = 64, dropout: float = 0.5) -> None:
        super().__init__()
        self.convolutions = ConvolutionStack()
        inputs = ConvolutionStack.channels * ConvolutionStack.output_shape(rows, frames)[0]
        self.lstm = nn.LSTM(inputs, hidden, batch_first=True)
        self.dropout = nn.Dropout(dropout)
        self.width = hidden
        self.min_frames = ConvolutionStack.frames_for(1)

    def forward(self, features: Tensor) -> Tensor:
        steps, _ = self.lstm(self.convolutions(features).flatten(1, 2).mT)
        # Max pooling of 2 along time, of which only the last step is read.
        return self.dropout(steps[:, -2:].amax(1))
