PREFIX = "/memory/v1"


def post(client, route, status=200, /, **body):
    """Posts to a route, checks the status and returns the JSON."""
    response = client.post(PREFIX + route, json=body)
    assert response.status_code == status, response.text
    return response.json()
