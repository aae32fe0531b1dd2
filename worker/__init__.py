"""The Celery worker, which runs the jobs that the application stores."""
