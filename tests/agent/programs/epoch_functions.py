import inspect
import pickle
import sys


def train(epoch, rate=0.1):
    """One epoch."""
    if epoch == 3:
        raise ValueError("diverged")
    return epoch * 2


class Base:
    def fit(self):
        return type(self).__name__


class Trainer(Base):
    @staticmethod
    def step(number):
        return number


print([train(epoch) for epoch in range(3)], Trainer().fit(), Trainer().fit(), Trainer().step(5))
print(inspect.signature(train), train.__name__, train.__doc__, inspect.isfunction(train), sys.gettrace())
if __name__ == "__main__":
    print(pickle.loads(pickle.dumps(train)) is train)
    train(3)
