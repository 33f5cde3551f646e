"""What to warn of while a job runs. Only `verdict` needs numpy and pandas."""
